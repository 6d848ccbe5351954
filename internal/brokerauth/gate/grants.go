package gate

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// Grants holds the resources that each service may read.
type Grants map[string][]event.Resource

// Shipped returns what the shipped services declare, with all of their options.
func Shipped() Grants {
	return Grants{
		"annotator": {"nodes"},
		"archiver":  {event.AllResources},
		"avi-sync": {
			"blockaffinities.crd.projectcalico.org", "ciliumnodes.cilium.io", "endpointslices.discovery.k8s.io",
			"gatewayclasses.gateway.networking.k8s.io", "gateways.gateway.networking.k8s.io", "grpcroutes.gateway.networking.k8s.io",
			"hostrules.ako.vmware.com", "httproutes.gateway.networking.k8s.io", "httprules.ako.vmware.com",
			"ingressclasses.networking.k8s.io", "ingresses.networking.k8s.io", "listenersets.gateway.networking.k8s.io", "namespaces", "nodes",
			"referencegrants.gateway.networking.k8s.io", "secrets", "services",
			"tcproutes.gateway.networking.k8s.io", "tlsroutes.gateway.networking.k8s.io", "udproutes.gateway.networking.k8s.io",
		},
		"calico-sync":      {"nodes", "pods"},
		"machine-actuator": {"certificatesigningrequests.certificates.k8s.io", "clusters.switchyard.dev", "machines.switchyard.dev", "machinesets.switchyard.dev", "nodes"},
	}
}

// Add takes a grant as people write it: service=resource.
func (g Grants) Add(grant string) error {
	service, resource, _ := strings.Cut(strings.ToLower(grant), "=")
	service, resource = strings.TrimSpace(service), strings.TrimSpace(resource)
	if event.Resource(resource) != event.AllResources && len(validation.IsDNS1123Subdomain(resource)) > 0 {
		return fmt.Errorf("%q is not a service and a resource's full name, such as greeter=deployments.apps", grant)
	}
	if _, err := stream.ServiceGroup(service, false); err != nil {
		return err
	}
	g[service] = append(g[service], event.Resource(resource))
	return nil
}

// checkEvents fails unless all that the filter can match on the event stream, or on the authors', is granted.
func (g Grants) checkEvents(service, filter string) error {
	filter = strings.TrimPrefix(filter, stream.AuthorPrefix)
	within := func(granted event.Resource) bool {
		// A subject names its resource in its first three tokens.
		tokens := strings.Split(granted.Filter(event.AllPartitions), ".")
		return granted == event.AllResources || strings.HasPrefix(filter, strings.Join(tokens[:3], ".")+".")
	}
	if strings.HasPrefix(filter, stream.EpochPrefix) || slices.ContainsFunc(g[service], within) {
		return nil
	}
	wanted := event.AllResources
	if key, err := event.ParseSubject(filter); err == nil && !strings.Contains(string(key.Resource), "*") {
		wanted = key.Resource
	}
	return fmt.Errorf("%s may not read %s: to allow it, give the watcher --grant=%[1]s=%[2]s, or add it to the service's reads in the chart", service, wanted)
}
