package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/escape"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/audit"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/credentials"
	"github.com/switchyard-k8s/switchyard/internal/kube"
)

func newCredentialsCommand() *cobra.Command {
	var (
		options   credentials.Options
		inCluster bool
		cluster   kube.Options
	)
	command := &cobra.Command{
		Use:   "credentials (--dir DIR | --in-cluster)",
		Short: "Generate the broker's certificate and accounts, and a password for each service",
		Long: `Generate the broker's certificate and accounts, and a password for each service,
in a directory or in the Secrets of a namespace. What is there already is kept,
so run it again to add a service or a host, or to rotate.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			out := command.OutOrStdout()
			options.Report = func(line string) { _, _ = fmt.Fprintln(out, escape.Line(line)) }
			var done string
			switch {
			case inCluster && options.Dir != "":
				err = &app.SettingError{Message: "give either --dir or --in-cluster"}
			case inCluster:
				err = generateInCluster(command.Context(), cluster, options)
				done = "The credentials are in the Secrets of " + options.Namespace + ". The broker reads its accounts and certificate when its Pods start."
			case cluster.Kubeconfig != "" || cluster.Context != "":
				err = &app.SettingError{Message: "--kubeconfig and --context need --in-cluster"}
			default:
				err = credentials.Generate(options)
				done = fmt.Sprintf("The credentials are in %s. For Kubernetes: kubectl apply --server-side -f %s", options.Dir, filepath.Join(options.Dir, credentials.SecretsFile))
			}
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(out, done)
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Dir, "dir", "", "`directory` to keep them in, which git will ignore")
	flags.BoolVar(&inCluster, "in-cluster", false, "keep them in the Secrets of --namespace")
	flags.StringVar(&cluster.Kubeconfig, "kubeconfig", "", "kubeconfig `file` for --in-cluster; unset means the Pod's service account")
	flags.StringVar(&cluster.Context, "context", "", "`name` of the kubeconfig context; unset means the current one")
	flags.StringVarP(&options.Namespace, "namespace", "n", credentials.DefaultNamespace, "`namespace` of the Secrets and the broker")
	flags.StringSliceVar(&options.Hosts, "host", nil, "further `names` or addresses of the broker")
	flags.StringSliceVar(&options.Services, "service", nil, "`names` of your own services, to give each an account; with --in-cluster, one that is left out loses it")
	flags.StringSliceVar(&options.Rotate, "rotate", nil, "`users` to give a new password, nats-server for a new certificate, or nats-ca for a new authority")
	_ = command.MarkFlagDirname("dir") // It exists.
	command.AddCommand(newAccountsCommand(), newAuditCommand())
	return command
}

func generateInCluster(ctx context.Context, cluster kube.Options, options credentials.Options) error {
	// Secrets are not written to whichever cluster $KUBECONFIG happens to select.
	if cluster.Kubeconfig == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return &app.SettingError{Message: "--in-cluster needs --kubeconfig outside a Pod"}
	}
	config, err := cluster.Config("credentials")
	if err != nil {
		return &app.SettingError{Message: err.Error()}
	}
	config.Timeout = 30 * time.Second
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	return credentials.GenerateInCluster(ctx, client, options)
}

func newAccountsCommand() *cobra.Command {
	var from, out string
	command := &cobra.Command{
		Use:   "accounts --from DIR --out FILE",
		Short: "Write the accounts that the broker includes, from its mounted Secret",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if from == "" || out == "" {
				return &app.SettingError{Message: "--from and --out are needed"}
			}
			if err := credentials.ExpandAccounts(from, out); err != nil {
				return err
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "The accounts are in %s.\n", out)
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&from, "from", "", "`directory` where the Secret nats-server is mounted")
	flags.StringVar(&out, "out", "", "`file` to write")
	_ = command.MarkFlagDirname("from") // It exists.
	return command
}

func newAuditCommand() *cobra.Command {
	var dir, address, namespace string
	command := &cobra.Command{
		Use:   "audit --dir DIR --url URL",
		Short: "Write what the API server needs to send its audit events to the watchers",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if dir == "" {
				return badUsage("--dir is needed")
			}
			if err := audit.WriteSetup(dir, address, namespace); err != nil {
				return err
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), `For the watchers:
  kubectl apply --server-side -f %s
For each API server, copy %s and %s there, and add:
  --audit-policy-file=%[2]s --audit-webhook-config-file=%[3]s --audit-webhook-batch-max-wait=1s
`, filepath.Join(dir, audit.SecretFile), audit.PolicyFile, audit.WebhookFile)
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&dir, "dir", "", "new `directory` to write to, which git will ignore")
	flags.StringVar(&address, "url", "", "`URL` at which the API server reaches the watchers")
	flags.StringVarP(&namespace, "namespace", "n", credentials.DefaultNamespace, "`namespace` of the watchers")
	_ = command.MarkFlagDirname("dir") // It exists.
	return command
}
