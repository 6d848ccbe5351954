package plan

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/calico"
)

const (
	creatorLabel = "projectcalico.org/created-by"
	// kube-controllers deletes endpoints with its own value while its feature is off, so ours differs.
	// It is the mark of format 1: a later format needs another value.
	ownCreator      = "switchyard-calico-sync"
	upstreamCreator = "calico-kube-controllers"
	// hiddenMetadata is where Calico keeps a custom resource's labels, which would override ours.
	hiddenMetadata = "projectcalico.org/metadata"

	endpointSuffix = "-auto-hep"
)

// EndpointPolicy says what to do about automatic host endpoints.
type EndpointPolicy struct {
	// Enabled keeps one for each node. Otherwise ours are removed.
	Enabled bool
	// TakeOver makes those of kube-controllers ours.
	TakeOver bool
}

func creator(endpoint *calico.Record) string { return endpoint.Resource.Metadata.Labels[creatorLabel] }

// endpointName is the one that kube-controllers would choose.
func endpointName(host string) string {
	name := host + endpointSuffix
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(base64.RawURLEncoding.EncodeToString(sum[:]))) + endpointSuffix
}

// HostEndpoint returns the step, if one is needed, for a live host's automatic
// endpoint. One of that name that is someone else's is left alone.
func HostEndpoint(h Host, node *calico.Resource, policy EndpointPolicy) []calico.Change {
	record := h.store.Get(calico.ID{Kind: calico.KindHostEndpoint, Name: endpointName(h.Name)})
	ours := record.Readable() && (creator(record) == ownCreator || (policy.Enabled && policy.TakeOver && creator(record) == upstreamCreator))
	switch {
	case !policy.Enabled && ours:
		return h.deletions([]*calico.Record{record})
	case !policy.Enabled, record.Exists() && !ours:
		return nil
	}
	spec := calico.HostEndpointSpec{Node: h.Name, InterfaceName: "*", ExpectedIPs: node.ExpectedIPs(), Profiles: []string{"projectcalico-default-allow"}}
	metadata := calico.Metadata{Labels: union(node.Metadata.Labels, map[string]string{creatorLabel: ownCreator})}
	body := record.Body
	if ours {
		have := record.Resource
		if maps.Equal(have.Metadata.Labels, metadata.Labels) && have.Spec.Node == spec.Node && have.Spec.InterfaceName == spec.InterfaceName &&
			slices.Equal(have.Spec.ExpectedIPs, spec.ExpectedIPs) && slices.Equal(have.Spec.Profiles, spec.Profiles) {
			return nil
		}
		metadata.Annotations = union(have.Metadata.Annotations)
		delete(metadata.Annotations, hiddenMetadata)
	} else {
		body = calico.NewResource("HostEndpoint", record.Name)
	}
	return []calico.Change{h.change([]calico.Write{{Record: record, Value: calico.WithSpec(calico.WithMetadata(body, metadata), spec)}}, nil)}
}
