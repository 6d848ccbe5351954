package bootstrap

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/internal/cloud"
)

const joinFile = "/etc/switchyard/join.yaml"

// firstV1beta4 is the first kubeadm that reads that version of its configuration.
var firstV1beta4 = version.MajorMinor(1, 31)

// Join is all that goes into a VM's user data.
type Join struct {
	Discovery
	cloud.Identity
	Token    Token
	Version  string
	NodeName string
	Taints   []corev1.Taint
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// configuration is kubeadm's JoinConfiguration. Its versions differ in the type of the kubelet's arguments.
type configuration[Arguments []argument | map[string]string] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Discovery  struct {
		BootstrapToken struct {
			Endpoint string   `json:"apiServerEndpoint"`
			Token    string   `json:"token"`
			Pins     []string `json:"caCertHashes"`
		} `json:"bootstrapToken"`
	} `json:"discovery"`
	NodeRegistration struct {
		Name          string         `json:"name"`
		Taints        []corev1.Taint `json:"taints,omitempty"`
		Arguments     Arguments      `json:"kubeletExtraArgs"`
		IgnoredChecks []string       `json:"ignorePreflightErrors,omitempty"`
	} `json:"nodeRegistration"`
}

// UserData writes a configuration and runs kubeadm on it, so that the token is in no command line.
func (j Join) UserData() (cloud.UserData, error) {
	kubeadm, err := version.ParseGeneric(j.Version)
	if err != nil {
		return cloud.UserData{}, err
	}
	byName := map[string]string{"provider-id": j.ProviderID}
	maps.Copy(byName, j.KubeletArgs)
	var content []byte
	if kubeadm.AtLeast(firstV1beta4) {
		var list []argument
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			list = append(list, argument{name, byName[name]})
		}
		content, err = encode(j, "v1beta4", list)
	} else {
		content, err = encode(j, "v1beta3", byName)
	}
	return cloud.UserData{
		Files:    []cloud.File{{Path: joinFile, Permissions: "0600", Content: string(content)}},
		Commands: [][]string{{"kubeadm", "join", "--config", joinFile}},
	}, err
}

func encode[Arguments []argument | map[string]string](j Join, apiVersion string, arguments Arguments) ([]byte, error) {
	c := configuration[Arguments]{APIVersion: "kubeadm.k8s.io/" + apiVersion, Kind: "JoinConfiguration"}
	discovery, node := &c.Discovery.BootstrapToken, &c.NodeRegistration
	discovery.Endpoint, discovery.Token, discovery.Pins = j.Endpoint, j.Token.value(), j.Pins
	node.Name, node.Taints, node.Arguments, node.IgnoredChecks = j.NodeName, j.Taints, arguments, j.IgnoredChecks
	return yaml.Marshal(c)
}
