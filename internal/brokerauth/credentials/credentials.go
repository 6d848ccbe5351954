// Package credentials keeps all that secures a broker: an authority, the
// servers' certificate and accounts, and a password for each user.
//
// There are two stores, a directory and the Secrets of a namespace. Each loads
// what it has into a state, has plan work out what it should have, and writes
// the difference.
package credentials

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// The folders and their files. Each user has a folder of its name. In a cluster
// a folder is a Secret, and a file one of its keys.
const (
	authorityDir = "nats-ca"
	serverDir    = "nats-server"

	caFile       = "ca.crt"
	certFile     = "tls.crt"
	keyFile      = "tls.key"
	replacedFile = "replaced.crt"
	usersFile    = "users.json"
	accountsFile = "accounts.conf"
	passwordFile = "password"
	hmacFile     = "hmac.key"

	// SecretsFile holds the same as Kubernetes Secrets, but for the authority's key and the operator's password.
	SecretsFile = "secrets.yaml"
)

// DefaultNamespace is the one that the shipped manifests use.
const DefaultNamespace = "switchyard"

// MaxServices bounds the services beside the shipped ones. Each has about a
// thousand permissions, which every server parses and holds.
const MaxServices = 100

const watcher = string(stream.WatcherGroup)

var (
	// shippedUsers always have an account.
	shippedUsers = []string{access.Operator, stream.Viewer, watcher, "annotator", "archiver", "avi-sync", "calico-sync", "machine-actuator"}
	// takenNames are those of other users, folders and workloads.
	takenNames = []string{"nats", authorityDir, serverDir, access.Operator, stream.Viewer, watcher}
)

// Options say what a store must hold beyond what it has.
type Options struct {
	// Dir is the directory of [Generate].
	Dir string
	// Namespace is that of the Secrets and the broker's Services. Unset, it is DefaultNamespace.
	Namespace string
	// Hosts are further names or addresses under which clients or peers dial a server.
	Hosts []string
	// Services get an account beside the shipped ones. A directory adds them to
	// those it has. In a cluster they replace the last run's, unless they are nil.
	Services []string
	// Rotate names the users that get a new password, "nats-server" for a new
	// certificate, and "nats-ca" for a new authority.
	Rotate []string
	// Report is told, a line at a time, what the user should know. No line holds a secret.
	Report func(line string)
}

func (o Options) rotates(name string) bool { return slices.Contains(o.Rotate, name) }

// checked returns the options in their plain spelling, or names the flag that is wrong.
func (o Options) checked() (Options, error) {
	o.Namespace = cmp.Or(plain(o.Namespace), DefaultNamespace)
	o.Hosts, o.Services, o.Rotate = allPlain(o.Hosts), allPlain(o.Services), allPlain(o.Rotate)
	if o.Report == nil {
		o.Report = func(string) {}
	}
	if len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return o, badSetting("--namespace: %q is not the name of a namespace", o.Namespace)
	}
	for i, host := range o.Hosts {
		if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
			o.Hosts[i] = address.Unmap().String()
		} else if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 {
			return o, badSetting("--host: %q is neither a DNS name nor an IP address; give no scheme or port", host)
		}
	}
	for _, service := range o.Services {
		if slices.Contains(takenNames, service) {
			return o, badSetting("--service: the name %q is taken, as are all of %s", service, strings.Join(takenNames, ", "))
		}
		if _, err := stream.ServiceGroup(service, false); err != nil {
			return o, badSetting("--service: %v", err)
		}
	}
	return o, nil
}

func badSetting(format string, args ...any) error {
	return &app.SettingError{Message: fmt.Sprintf(format, args...)}
}

func plain(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// allPlain keeps nil apart from empty.
func allPlain(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = plain(name)
	}
	return names
}

func sortedSet(names ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(names...))))
}
