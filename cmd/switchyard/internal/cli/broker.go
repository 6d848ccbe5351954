package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/locate"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// looking are the logins for a command that changes nothing, and steering for one that does.
var (
	looking  = []string{stream.Viewer, access.Operator}
	steering = []string{access.Operator}
)

// broker holds the flags of a command that talks to the broker.
type broker struct {
	options stream.Options
	cluster locate.Cluster
	// users are those to log in as, best first, if the login is to come from the cluster.
	users  []string
	flags  *pflag.FlagSet
	format format
}

// newBroker adds those flags to the command.
func newBroker(command *cobra.Command, users []string) *broker {
	b := &broker{users: users, flags: pflag.NewFlagSet("broker", pflag.ContinueOnError), format: tableFormat}
	b.cluster.AddFlags(b.flags)
	b.options.AddFlags(b.flags)
	b.flags.Lookup("nats-url").Usage += "; unset means the cluster's"
	b.flags.Lookup("nats-user").Usage += "; " + access.Operator + " if only a password is given"
	app.MentionVariables(b.flags)
	command.Flags().AddFlagSet(b.flags)
	return b
}

// newReporter is newBroker for a command that prints its result.
func newReporter(command *cobra.Command, users []string) *broker {
	b := newBroker(command, users)
	command.Flags().VarP(&b.format, "output", "o", "table or json")
	completeFlag(command, "output", cobra.FixedCompletions([]string{string(tableFormat), string(jsonFormat)}, cobra.ShellCompDirectiveNoFileComp))
	return b
}

// namesCluster reports whether the command line does.
func (b *broker) namesCluster() bool {
	return slices.ContainsFunc([]string{"kubeconfig", "context", "install-namespace"}, b.onCommandLine)
}

func (b *broker) onCommandLine(name string) bool {
	return b.flags.Changed(name) && !app.FromEnvironment(b.flags.Lookup(name))
}

// configure reads the variables, and settles what they and the flags leave open.
func (b *broker) configure() error {
	if err := app.FillFromEnvironment(b.flags); err != nil {
		return badUsage("%v", err)
	}
	// A broker that the shell remembers must not stand in for that of the cluster which is asked for.
	if b.namesCluster() && b.options.URL != "" && !b.onCommandLine("nats-url") {
		for _, name := range []string{"nats-url", "nats-user", "nats-password-file", "nats-creds", "nats-ca", "nats-cert", "nats-key"} {
			if !b.onCommandLine(name) {
				_ = b.flags.Lookup(name).Value.Set("") // Any string will do.
			}
		}
	}
	if b.options.User == "" && b.options.PasswordFile != "" {
		b.options.User = access.Operator
	}
	return nil
}

// dial needs configure to have run.
func (b *broker) dial(ctx context.Context) (_ *stream.Conn, err error) {
	options := b.options
	if strings.TrimSpace(options.URL) == "" {
		if options, err = b.cluster.Broker(ctx, options, b.users); err != nil {
			return nil, err
		}
	}
	if err := options.Validate(); err != nil {
		return nil, badUsage("%v", err)
	}
	return stream.Dial(options, access.Operator)
}

// connected calls use with a connection.
func (b *broker) connected(ctx context.Context, use func(*stream.Conn) error) error {
	if err := b.configure(); err != nil {
		return err
	}
	conn, err := b.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if conn.IsViewer() && !slices.Contains(b.users, stream.Viewer) {
		return fmt.Errorf("this needs the login of the %s: the %s may only look", access.Operator, stream.Viewer)
	}
	if err = use(conn); err != nil && conn.Refusal() != nil {
		return fmt.Errorf("this needs the login of the %s: %w", access.Operator, conn.Refusal())
	}
	return err
}

// ref reads an object's name. Its namespace is the context's, unless one is given.
func (b *broker) ref(args []string, namespace string) (fleet.Ref, error) {
	ref, err := fleet.ParseRef(args, namespace)
	if err == nil {
		ref.Usual, err = b.usualNamespace()
	}
	return ref, err
}

func (b *broker) usualNamespace() (string, error) {
	if err := b.configure(); err != nil {
		return "", err
	}
	namespace, err := b.cluster.ContextNamespace()
	if err != nil && b.namesCluster() { // Otherwise nobody asked for that file.
		return "", badUsage("%v", err)
	}
	return namespace, nil
}

// withFleet returns what use makes of a fresh look at the broker.
func withFleet[T any](ctx context.Context, b *broker, use func(*fleet.Fleet) (T, error)) (result T, err error) {
	err = b.connected(ctx, func(conn *stream.Conn) error {
		f, err := fleet.Read(ctx, conn)
		if err == nil {
			result, err = use(f)
		}
		return err
	})
	return result, err
}

// report prints the result of use in the chosen format.
func report[T any](command *cobra.Command, b *broker, use func(*fleet.Fleet) (T, error), describe func(*page, T)) error {
	result, err := withFleet(command.Context(), b, use)
	if err != nil {
		return err
	}
	return show(command.OutOrStdout(), b.format, result, describe)
}
