// Package kube connects to a cluster and tells clusters apart.
package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // Kubeconfigs with an OIDC auth-provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/switchyard-k8s/switchyard/internal/app"
)

// Options say how to reach the API server.
type Options struct {
	Kubeconfig string
	Context    string
	Server     string
	// Inline and Overrides are for settings that other tools' users have. Inline replaces Kubeconfig.
	Inline    []byte
	Overrides clientcmd.ConfigOverrides
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "kubeconfig `file`, or a list of them as in $PATH; unset means in-cluster")
	flags.StringVar(&o.Context, "context", "", "`name` of the kubeconfig context; unset means the current one")
	flags.StringVar(&o.Server, "master", "", "`URL` of the API server, in place of the kubeconfig's or the in-cluster one")
}

// Config loads the client configuration. It contacts nothing.
func (o Options) Config(program string) (*rest.Config, error) {
	config, err := o.load()
	if err != nil {
		return nil, err
	}
	config.UserAgent = "switchyard-" + program + "/" + app.Version()
	// Worker counts bound our concurrency, and the server's priority and
	// fairness does the rest. At the default 5 QPS, 5,000 patches take 17 minutes.
	config.QPS = -1
	return config, nil
}

func (o Options) load() (*rest.Config, error) {
	if o.Kubeconfig == "" && o.Inline == nil && reflect.ValueOf(o.Overrides).IsZero() {
		return o.loadInCluster()
	}
	selected, err := o.selected()
	if err != nil {
		return nil, err
	}
	config, err := selected.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("--kubeconfig: %s selects no cluster", o.Kubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	return config, nil
}

func (o Options) selected() (clientcmd.ClientConfig, error) {
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(o.Kubeconfig)}
	if len(rules.Precedence) == 1 {
		rules.ExplicitPath = o.Kubeconfig // So that a missing file is an error.
	}
	merged, err := rules.Load()
	if o.Inline != nil {
		merged, err = clientcmd.Load(o.Inline)
	}
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	overrides := &o.Overrides
	overrides.ClusterInfo.Server = o.Server
	return clientcmd.NewNonInteractiveClientConfig(*merged, o.Context, overrides, rules), nil
}

// Namespace returns that of the kubeconfig's context.
func (o Options) Namespace() (string, error) {
	selected, err := o.selected()
	if err != nil {
		return "", err
	}
	namespace, _, err := selected.Namespace()
	return namespace, err
}

func (o Options) loadInCluster() (*rest.Config, error) {
	if o.Context != "" {
		return nil, errors.New("--context needs --kubeconfig")
	}
	config, err := rest.InClusterConfig()
	switch {
	case err != nil && o.Server != "":
		return &rest.Config{Host: o.Server}, nil
	case errors.Is(err, rest.ErrNotInCluster):
		return nil, errors.New("--kubeconfig (or KUBECONFIG) is needed outside a cluster")
	case err != nil:
		return nil, fmt.Errorf("--kubeconfig is unset and the pod's service account is unusable: %w", err)
	case o.Server != "":
		config.Host = o.Server
	}
	return config, nil
}

// ClusterID returns the identity of a cluster: the UID of its kube-system namespace.
func ClusterID(ctx context.Context, client metadata.Interface) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	namespaces := schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	namespace, err := client.Resource(namespaces).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("read the cluster's identity: %w", err)
	}
	return string(namespace.UID), nil
}

// HomeKubeconfig returns the kubeconfig that kubectl uses by default, or "" if there is none.
func HomeKubeconfig() string {
	home, err := os.UserHomeDir()
	path := filepath.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)
	if _, statErr := os.Stat(path); err != nil || statErr != nil {
		return ""
	}
	return path
}
