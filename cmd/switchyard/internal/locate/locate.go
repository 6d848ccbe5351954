// Package locate finds a cluster's broker, and a login for it, from a kubeconfig.
package locate

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/credentials"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const (
	partOf         = "app.kubernetes.io/part-of=switchyard,app.kubernetes.io/name="
	requestTimeout = 15 * time.Second
)

// Cluster says where to look. The zero value is where kubectl would.
type Cluster struct {
	Kubeconfig, Context string
	// Namespace is where Switchyard is installed.
	Namespace string
}

// AddFlags binds the settings to flags.
func (c *Cluster) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.Kubeconfig, "kubeconfig", "", "kubeconfig `file`, or a list of them as in $PATH; unset means ~/.kube/config")
	flags.StringVar(&c.Context, "context", "", "`name` of the kubeconfig context; unset means the current one")
	flags.StringVar(&c.Namespace, "install-namespace", "", "`namespace` that Switchyard is installed in; unset means switchyard, else the only one that has it")
}

func (c Cluster) options() kube.Options {
	return kube.Options{Kubeconfig: cmp.Or(c.Kubeconfig, kube.HomeKubeconfig()), Context: c.Context}
}

// ContextNamespace returns that of the context, or "" if there is no kubeconfig.
func (c Cluster) ContextNamespace() (string, error) {
	if options := c.options(); options.Kubeconfig != "" {
		return options.Namespace()
	}
	return "", nil
}

// installation is a namespace that should have Switchyard.
type installation struct {
	config    *rest.Config
	core      corev1client.CoreV1Interface
	namespace string
}

// Broker completes the options. Unless they have a login, it takes the first of the users whose Secret can be read.
func (c Cluster) Broker(ctx context.Context, options stream.Options, users []string) (stream.Options, error) {
	cluster := c.options()
	if cluster.Kubeconfig == "" {
		return options, &app.SettingError{Message: "--nats-url (or NATS_URL) is needed, as there is no kubeconfig"}
	}
	config, err := cluster.Config("cli")
	if err != nil {
		return options, &app.SettingError{Message: err.Error()}
	}
	in := installation{config: config, namespace: cmp.Or(c.Namespace, credentials.DefaultNamespace)}
	if in.core, err = corev1client.NewForConfig(config); err != nil {
		return options, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	hasLogin := options.PasswordFile != "" || options.CredsFile != "" || options.CertFile != ""
	pods, err := in.pods(ctx, "nats")
	// Anyone could set up a namesake elsewhere, so the user's own login goes only where they said.
	if len(pods) == 0 && c.Namespace == "" && !hasLogin {
		if namespace, searchErr := in.search(ctx); searchErr != nil {
			return options, searchErr
		} else if namespace != "" && namespace != in.namespace {
			in.namespace = namespace
			pods, err = in.pods(ctx, "nats")
		}
	}
	if err != nil {
		return options, fmt.Errorf("look for the broker: %w", err)
	}
	var authority []byte
	if len(pods) > 0 {
		// Its certificate has this name, whatever else it is called.
		options.URL, options.Dial = "tls://localhost:4222", tunnel{in, pods}.dial
	} else if options.URL, authority, err = in.ownBroker(ctx); err != nil {
		return options, err
	}
	return in.logIn(ctx, options, users, hasLogin, authority)
}

func (in installation) pods(ctx context.Context, name string) ([]corev1.Pod, error) {
	list, err := in.core.Pods(in.namespace).List(ctx, metav1.ListOptions{LabelSelector: partOf + name})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// search returns the namespace that has watchers, or "" if it cannot tell.
func (in installation) search(ctx context.Context) (string, error) {
	in.namespace = metav1.NamespaceAll
	watchers, _ := in.pods(ctx, string(stream.WatcherGroup)) // Few may list all Pods.
	var namespaces []string
	for _, pod := range watchers {
		namespaces = append(namespaces, pod.Namespace)
	}
	switch namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces))); {
	case slices.Contains(namespaces, credentials.DefaultNamespace), len(namespaces) == 0:
		return "", nil
	case len(namespaces) > 1:
		return "", &app.SettingError{Message: "Switchyard is installed in " + strings.Join(namespaces, " and ") + ": choose with --install-namespace"}
	}
	return namespaces[0], nil
}

// ownBroker returns the URL that the watcher has, and its authority if that is not in the logins.
func (in installation) ownBroker(ctx context.Context) (url string, authority []byte, _ error) {
	apps, err := appsv1client.NewForConfig(in.config)
	if err != nil {
		return "", nil, err
	}
	watcher, err := apps.Deployments(in.namespace).Get(ctx, string(stream.WatcherGroup), metav1.GetOptions{})
	if err != nil {
		return "", nil, fmt.Errorf("found no broker in the namespace %s: give --install-namespace or --nats-url (%w)", in.namespace, err)
	}
	pod := watcher.Spec.Template.Spec
	for _, variable := range pod.Containers[0].Env {
		switch from := variable.ValueFrom; {
		case variable.Name != "NATS_URL":
		case from != nil && from.ConfigMapKeyRef != nil:
			settings, err := in.core.ConfigMaps(in.namespace).Get(ctx, from.ConfigMapKeyRef.Name, metav1.GetOptions{})
			if err != nil {
				return "", nil, fmt.Errorf("read the broker's URL: %w", err)
			}
			url = settings.Data[from.ConfigMapKeyRef.Key]
		default:
			url = variable.Value
		}
	}
	if url == "" || url == "tls://nats:4222" {
		return "", nil, fmt.Errorf("the broker has no Pods in the namespace %s", in.namespace)
	}
	for _, volume := range pod.Volumes {
		if volume.Name == "authority" && volume.Secret != nil {
			_, authority, err = in.login(ctx, volume.Secret.SecretName)
		}
	}
	return url, authority, err
}

func (in installation) login(ctx context.Context, name string) (password string, authority []byte, _ error) {
	secret, err := in.core.Secrets(in.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", nil, err
	}
	password, authority = credentials.Login(secret)
	return password, authority, nil
}

func (in installation) logIn(ctx context.Context, options stream.Options, users []string, hasLogin bool, authority []byte) (stream.Options, error) {
	switch {
	case hasLogin && options.CAFile != "":
		return options, nil
	case hasLogin:
		users = []string{stream.Viewer} // For its ca.crt.
	case options.User != "":
		users = []string{options.User}
	}
	var failures []error
	for _, user := range users {
		password, ofLogin, err := in.login(ctx, credentials.SecretName(user))
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if !hasLogin {
			options.User, options.Password = user, password
		}
		if options.CAFile == "" {
			options.Authority = x509.NewCertPool()
			options.Authority.AppendCertsFromPEM(slices.Concat(authority, []byte("\n"), ofLogin))
		}
		return options, nil
	}
	return options, fmt.Errorf("this needs the login of the %s: be allowed to read its Secret in %s, or give --nats-password-file and --nats-ca (%w)",
		strings.Join(users, " or the "), in.namespace, errors.Join(failures...))
}
