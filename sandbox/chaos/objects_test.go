package chaos_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/pki"
	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const (
	namespace    = "default"
	versionLabel = "chaos/version"
	// canary is the value of every Secret.
	canary        = "canary-7f3a91c2e5d84b60"
	backendServer = "192.0.2.1"
	hostSuffix    = ".example.com"
)

// object is a manifest, in YAML and without its apiVersion.
type object struct{ resource, manifest string }

// family is one kind of the workload's objects. Each target shows the version in its own way.
type family struct {
	prefix, resource string
	count            int
	// needs is a service without which the family is left out.
	needs  string
	object func(s *slot, version int) object
}

const (
	nodeResource    = "nodes.v1."
	serviceResource = "services.v1."
	sliceResource   = "endpointslices.v1.discovery.k8s.io"
	configResource  = "configmaps.v1."
	ingressResource = "ingresses.v1.networking.k8s.io"
	machineResource = "machines.v1alpha1.switchyard.dev"

	secretResource = "secrets.v1."
	podResource    = "pods.v1."
	crdResource    = "customresourcedefinitions.v1.apiextensions.k8s.io"
	gatewayAPI     = ".v1.gateway.networking.k8s.io"

	widgetCRD = "widgets.example.com"
	// anchor is the Node of the workload's Pods.
	anchor    = "anchor"
	toBackend = `backend: {service: {name: backend, port: {name: http}}}`
)

// machineType changes with every fourth version.
func machineType(version int) string { return []string{"e2-standard-2", "e2-small"}[version/4%2] }

func machineSpec(version int) string {
	return fmt.Sprintf(`version: v1.37.2, provider: {gce: {machineType: %s, image: projects/sandbox/global/images/kubernetes}}`, machineType(version))
}

var (
	nodes = &family{"node", nodeResource, 12, watcher, func(s *slot, version int) object {
		return s.object("Node", version, `spec: {podCIDR: 172.16.%d.0/24}, status: {addresses: [{type: InternalIP, address: %s}, {type: ExternalIP, address: %[2]s}]}`,
			s.number, addressOf(version))
	}}
	services = &family{"service", serviceResource, 6, aviSync, func(s *slot, version int) object {
		return s.object("Service", version, `spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{name: http, port: %d}]}`, version)
	}}
	endpoints = &family{"endpoints", sliceResource, 6, aviSync, func(s *slot, version int) object {
		return endpointSlice(s.name(), fmt.Sprint("service-", s.number), version, addressOf(version))
	}}
	ingresses = &family{"ingress", ingressResource, 4, aviSync, func(s *slot, version int) object {
		return s.object("Ingress", version, `spec: {ingressClassName: avi, rules: [{host: %s, http: {paths: [{path: /v%d, pathType: Exact, %s}]}}]}`,
			s.name()+hostSuffix, version, toBackend)
	}}
	routes = &family{"route", "httproutes" + gatewayAPI, 3, aviSync, func(s *slot, version int) object {
		return s.object("HTTPRoute", version, "%s", routeSpec(s.name(), version))
	}}
	// certificates each serve an Ingress that never changes.
	certificates = &family{"cert", secretResource, 2, aviSync, func(s *slot, version int) object {
		pair, _ := authority().Server(fmt.Sprint("v", version), s.name()+hostSuffix) // The API server refuses an empty one.
		return s.object("Secret", version, `type: kubernetes.io/tls, data: {tls.crt: %s, tls.key: %s}`, base64.StdEncoding.EncodeToString(pair.Cert), base64.StdEncoding.EncodeToString(pair.Key))
	}}
	pods = &family{"pod", podResource, 3, calicoSync, func(s *slot, version int) object {
		return s.object("Pod", version, `spec: {nodeName: %s, terminationGracePeriodSeconds: 0, automountServiceAccountToken: false, containers: [{name: c, image: c}]}`, anchor)
	}}
	widgets = &family{"widget", "widgets.v1.example.com", 3, archiver, func(s *slot, version int) object {
		return s.object("Widget", version, `spec: {}`)
	}}
	configs = &family{"config", configResource, 12, watcher, func(s *slot, version int) object {
		return s.object("ConfigMap", version, `data: {greeting: hello}`)
	}}
	secrets = &family{"secret", secretResource, 2, watcher, func(s *slot, version int) object {
		return object{s.family.resource, fmt.Sprintf(
			`{kind: Secret, metadata: {name: %s, labels: {%s: v%d}, annotations: {kubectl.kubernetes.io/last-applied-configuration: %s}}, data: {value: %q}}`,
			s.name(), versionLabel, version, canary, base64.StdEncoding.EncodeToString([]byte(canary)))}
	}}
	machines = &family{"machine", machineResource, 5, actuator, func(s *slot, version int) object {
		return s.object("Machine", version, `spec: {%s, nodeLabels: {%s: v%d}}`, machineSpec(version), versionLabel, version)
	}}
	sets = &family{"set", "machinesets.v1alpha1.switchyard.dev", 1, actuator, func(s *slot, version int) object {
		return s.object("MachineSet", version, `spec: {replicas: %d, template: {spec: {%s}}}`, setSize(version), machineSpec(0))
	}}
	families = []*family{nodes, services, endpoints, ingresses, routes, certificates, pods, widgets, configs, secrets, machines, sets}

	workloadName = regexp.MustCompile(`^(node|service|endpoints|ingress|route|cert|pod|widget|config|secret|machine|set)-\d+$`)
)

var authority = sync.OnceValue(func() *pki.Authority {
	a, err := pki.NewAuthority("chaos")
	if err != nil {
		panic(err)
	}
	return a
})

func routeSpec(name string, version int) string {
	return fmt.Sprintf(`spec: {parentRefs: [{name: edge}], hostnames: [%s], rules: [{matches: [{path: {type: Exact, value: %s}}], backendRefs: [{name: backend, port: 80}]}]}`,
		name+hostSuffix, routePath(name, version))
}

func routePath(name string, version int) string { return fmt.Sprint("/", name, "/v", version) }

func setSize(version int) int { return version % 4 }

func (s *slot) object(kind string, version int, format string, args ...any) object {
	return object{s.family.resource, fmt.Sprintf("{kind: %s, metadata: {name: %s, labels: {%s: v%d}}, %s}", kind, s.name(), versionLabel, version, fmt.Sprintf(format, args...))}
}

func endpointSlice(name, service string, version int, address string) object {
	return object{sliceResource, fmt.Sprintf(
		`{kind: EndpointSlice, metadata: {name: %s, labels: {kubernetes.io/service-name: %s, %s: v%d}}, addressType: IPv4, ports: [{name: http, port: 8080}], endpoints: [{addresses: [%s]}]}`,
		name, service, versionLabel, version, address)}
}

// fixtures are the objects that never change.
func (r *rig) fixtures() []object {
	all := []object{
		{"ingressclasses.v1.networking.k8s.io", `{kind: IngressClass, metadata: {name: avi}, spec: {controller: ako.vmware.com/avi-lb}}`},
		{"clusters.v1alpha1.switchyard.dev", `{kind: Cluster, metadata: {name: main}, spec: {provider: {gce: {project: sandbox, zone: us-central1-a}}}}`},
		{serviceResource, `{kind: Service, metadata: {name: backend}, spec: {ports: [{name: http, port: 80}]}}`},
		endpointSlice("backend", "backend", check.Unversioned, backendServer),
		{configResource, `{kind: ConfigMap, metadata: {name: poison}}`},
		{configResource, `{kind: ConfigMap, metadata: {name: keepsake}, data: {worth: keeping}}`},
		{nodeResource, `{kind: Node, metadata: {name: ` + anchor + `}}`},
	}
	if r.runs(aviSync) {
		for _, plural := range []string{"gatewayclasses", "gateways", "httproutes"} {
			all = append(all, object{crdResource, GatewayCRD(r.t, plural)})
		}
		all = append(all,
			object{"gatewayclasses" + gatewayAPI, `{kind: GatewayClass, metadata: {name: avi}, spec: {controllerName: ako.vmware.com/avi-lb}}`},
			object{"gateways" + gatewayAPI, `{kind: Gateway, metadata: {name: edge}, spec: {gatewayClassName: avi, listeners: [{name: http, port: 80, protocol: HTTP}]}}`},
			object{routes.resource, `{kind: HTTPRoute, metadata: {name: steady}, ` + routeSpec("steady", 1) + `}`})
		for i := range certificates.count {
			all = append(all, object{ingressResource, fmt.Sprintf(`{kind: Ingress, metadata: {name: secure-%d}, spec: {ingressClassName: avi,
				tls: [{hosts: [cert-%[1]d%s], secretName: cert-%[1]d}], rules: [{host: cert-%[1]d%[2]s, http: {paths: [{path: /, pathType: Prefix, %s}]}}]}}`, i, hostSuffix, toBackend)})
		}
	}
	for i := range 8 {
		all = append(all, object{configResource, fmt.Sprintf(`{kind: ConfigMap, metadata: {name: busy-%d}}`, i)})
	}
	return all
}

func addressOf(version int) string {
	return netip.AddrFrom4([4]byte{100, 64 + byte(version>>16), byte(version >> 8), byte(version)}).String()
}

func versionOfAddress(text string) int {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.Is4() || address.As4()[0] != 100 {
		return check.Unversioned
	}
	b := address.As4()
	return int(b[1]-64)<<16 | int(b[2])<<8 | int(b[3])
}

func versionOfLabel(value string) int {
	version, _ := strconv.Atoi(strings.TrimPrefix(value, "v")) // Anything else is unversioned.
	return version
}

func (r *rig) resource(name string) (dynamic.ResourceInterface, schema.GroupVersion) {
	resource, _ := schema.ParseResourceArg(name)
	if name == nodeResource || name == crdResource || strings.HasSuffix(resource.Resource, "classes") {
		return r.dynamic.Resource(*resource), resource.GroupVersion()
	}
	return r.dynamic.Resource(*resource).Namespace(namespace), resource.GroupVersion()
}

// apply creates or updates an object in one write, and may be repeated.
func (r *rig) apply(ctx context.Context, o object) error {
	body, err := yaml.YAMLToJSON([]byte(o.manifest))
	var parsed unstructured.Unstructured
	if err == nil {
		err = parsed.UnmarshalJSON(body)
	}
	if err != nil {
		return err
	}
	var subresources []string
	if o.resource == nodeResource {
		subresources = []string{"status"} // It takes the labels too.
	}
	client, version := r.resource(o.resource)
	if _, err = client.Patch(ctx, parsed.GetName(), types.MergePatchType, body, metav1.PatchOptions{}, subresources...); apierrors.IsNotFound(err) {
		parsed.SetAPIVersion(version.String())
		_, err = client.Create(ctx, &parsed, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	}
	return err
}

func (r *rig) delete(ctx context.Context, resource, name string) error {
	client, _ := r.resource(resource)
	if err := client.Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
