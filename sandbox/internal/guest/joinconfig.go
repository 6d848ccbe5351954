package guest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

var (
	tokenForm = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)
	pinForm   = regexp.MustCompile(`^sha256:[0-9a-fA-F]{64}$`)

	// A kubelet refuses to start with a label in Kubernetes' own domains, other
	// than these few.
	reservedLabel = regexp.MustCompile(`^(.*\.)?(kubernetes|k8s)\.io/`)
	kubeletLabel  = regexp.MustCompile(`^((.*\.)?(kubelet|node)\.kubernetes\.io/.*` +
		`|kubernetes\.io/(hostname|os|arch)|beta\.kubernetes\.io/(os|arch|instance-type)` +
		`|(topology|failure-domain\.beta)\.kubernetes\.io/(zone|region))$`)
)

// joinSettings is what a JoinConfiguration of either version asks for.
type joinSettings struct {
	endpoint   string
	token      string
	pins       []string
	nodeName   string
	providerID string
	labels     map[string]string
	taints     []corev1.Taint
}

// joinConfiguration is kubeadm's type, as far as a worker with a token needs it.
// The versions differ in the form of the kubelet's arguments.
type joinConfiguration[Args map[string]string | []argument] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Discovery  struct {
		BootstrapToken struct {
			APIServerEndpoint string   `json:"apiServerEndpoint"`
			Token             string   `json:"token"`
			CACertHashes      []string `json:"caCertHashes"`
		} `json:"bootstrapToken"`
	} `json:"discovery"`
	NodeRegistration struct {
		Name                  string         `json:"name"`
		CRISocket             string         `json:"criSocket"`
		Taints                []corev1.Taint `json:"taints"`
		KubeletExtraArgs      Args           `json:"kubeletExtraArgs"`
		IgnorePreflightErrors []string       `json:"ignorePreflightErrors"`
	} `json:"nodeRegistration"`
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func parseJoinConfiguration(document []byte) (joinSettings, error) {
	var header metav1.TypeMeta
	if err := yaml.Unmarshal(document, &header); err != nil {
		return joinSettings{}, err
	}
	if header.Kind != "JoinConfiguration" {
		return joinSettings{}, fmt.Errorf("the kind is %q, not JoinConfiguration", header.Kind)
	}
	switch header.APIVersion {
	case "kubeadm.k8s.io/v1beta3":
		config, err := decodeStrictly[joinConfiguration[map[string]string]](document)
		if err != nil {
			return joinSettings{}, err
		}
		return config.settings(config.NodeRegistration.KubeletExtraArgs)
	case "kubeadm.k8s.io/v1beta4":
		config, err := decodeStrictly[joinConfiguration[[]argument]](document)
		if err != nil {
			return joinSettings{}, err
		}
		args := map[string]string{}
		for _, arg := range config.NodeRegistration.KubeletExtraArgs {
			args[arg.Name] = arg.Value
		}
		return config.settings(args)
	default:
		return joinSettings{}, fmt.Errorf("unknown apiVersion %q", header.APIVersion)
	}
}

func (c joinConfiguration[Args]) settings(kubeletArgs map[string]string) (joinSettings, error) {
	for name := range kubeletArgs {
		if name == "" || strings.HasPrefix(name, "-") {
			return joinSettings{}, fmt.Errorf("kubeletExtraArgs: %q is not the bare name of a flag", name)
		}
	}
	nodeLabels, err := labels.ConvertSelectorToLabelsMap(kubeletArgs["node-labels"])
	if err != nil {
		return joinSettings{}, fmt.Errorf("node-labels: %w", err)
	}
	discovery := c.Discovery.BootstrapToken
	s := joinSettings{
		endpoint:   discovery.APIServerEndpoint,
		token:      discovery.Token,
		pins:       discovery.CACertHashes,
		nodeName:   c.NodeRegistration.Name,
		providerID: kubeletArgs["provider-id"],
		labels:     nodeLabels,
		taints:     c.NodeRegistration.Taints,
	}
	return s, s.validate()
}

func (s joinSettings) validate() error {
	if err := checkLoopback(s.endpoint); err != nil {
		return fmt.Errorf("apiServerEndpoint: %w", err)
	}
	if !tokenForm.MatchString(s.token) {
		return errors.New("the token does not have the form of a bootstrap token")
	}
	if len(s.pins) == 0 || slices.ContainsFunc(s.pins, func(pin string) bool { return !pinForm.MatchString(pin) }) {
		return errors.New("caCertHashes must hold one or more pins of the form sha256:HEX")
	}
	if len(validation.IsDNS1123Subdomain(s.nodeName)) > 0 {
		return fmt.Errorf("nodeRegistration.name %q is not a legal name for a Node", s.nodeName)
	}
	for key := range s.labels {
		if reservedLabel.MatchString(key) && !kubeletLabel.MatchString(key) {
			return fmt.Errorf("node-labels: a kubelet may not set %s", key)
		}
	}
	return nil
}
