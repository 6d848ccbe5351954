package chaos_test

import (
	"context"
	"encoding/json"
	"path"
	"regexp"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
)

// target is one place where a service shows the objects of a family.
type target struct {
	name, service string
	// family is nil for all of them.
	family    *family
	versioned bool
}

var (
	annotations   = target{"the annotations", annotator, nodes, true}
	calicoRecords = target{"Calico", calicoSync, nodes, true}
	aviGateway    = target{"Avi's Gateway", aviSync, routes, true}
	aviRoutes     = target{"Avi's routes", aviSync, nodes, true}
	aviPools      = target{"Avi's pools", aviSync, services, false}
	aviServers    = target{"Avi's servers", aviSync, endpoints, true}
	aviVIPs       = target{"Avi's VIPs", aviSync, services, false}
	aviServices   = target{"Avi's virtual services", aviSync, services, true}
	aviHosts      = target{"Avi's hosts", aviSync, ingresses, false}
	aviPaths      = target{"Avi's paths", aviSync, ingresses, true}
	vms           = target{"GCE", actuator, machines, false}
	machineNodes  = target{"the Machines' Nodes", actuator, machines, true}
	files         = target{"git", archiver, nil, true}
	sightings     = target{"the witness", witness, configs, true}
)

// picture is what some targets hold at one moment.
type picture map[target]check.Versions

const (
	calicoRoot   = "/calico/"
	calicoNodes  = calicoRoot + "resources/v3/projectcalico.org/nodes/"
	machineLabel = "switchyard-machine-uid"
)

// machineOf takes the digest off the name of a VM or its Node.
func machineOf(vm string) string { return vm[:max(strings.LastIndex(vm, "-"), 0)] }

func endpointsOf(service string) string {
	return strings.Replace(service, services.prefix, endpoints.prefix, 1)
}

func nodePicture(all []corev1.Node) picture {
	p := picture{annotations: {}, machineNodes: {}}
	for _, node := range all {
		if address, annotated := node.Annotations["flannel.alpha.coreos.com/public-ip-overwrite"]; annotated {
			p[annotations][node.Name] = versionOfAddress(address)
		}
		if node.Spec.ProviderID != "" {
			p[machineNodes][machineOf(node.Name)] = versionOfLabel(node.Labels[versionLabel])
		}
	}
	return p
}

func calicoPicture(records map[string][]byte) picture {
	p := picture{calicoRecords: {}}
	for key, value := range records {
		if name, isNode := strings.CutPrefix(key, calicoNodes); isNode {
			var node metav1.PartialObjectMetadata
			_ = json.Unmarshal(value, &node) // A damaged one has no version, which is found.
			p[calicoRecords][name] = versionOfLabel(node.Labels[versionLabel])
		}
	}
	return p
}

func (r *rig) readCalico(ctx context.Context) (map[string][]byte, error) {
	response, err := r.calico.Get(ctx, calicoRoot, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	records := map[string][]byte{}
	for _, pair := range response.Kvs {
		records[string(pair.Key)] = pair.Value
	}
	return records, nil
}

func (r *rig) readVMs() picture {
	versions := check.Versions{}
	for _, vm := range r.GCE.Instances() {
		if vm.Status != "STOPPING" {
			versions[machineOf(vm.Name)] = check.Unversioned
		}
	}
	return picture{vms: versions}
}

func (r *rig) createdVMs() (created []check.VM) {
	for _, vm := range r.GCE.Created() {
		created = append(created, check.VM{Name: vm.Name, Machine: machineOf(vm.Name), UID: vm.Labels[machineLabel]})
	}
	return created
}

type aviAddress struct{ Addr string }

// aviObject is as much of any kind as tells its owner and version.
type aviObject struct {
	Markers []struct {
		Key    string
		Values []string
	}
	Servers  []struct{ IP aviAddress }
	Services []struct{ Port int }
	Routes   []struct {
		NextHop aviAddress `json:"next_hop"`
		Prefix  struct {
			Address aviAddress `json:"ip_addr"`
		}
	} `json:"static_routes"`

	kind string
	body []byte
}

// owner returns the name of the Service or Ingress, or the number of a shared parent.
func (o aviObject) owner() string {
	for _, marker := range o.Markers {
		if marker.Key == "switchyard-owner" {
			return strings.TrimSuffix(path.Base(marker.Values[0]), hostSuffix)
		}
	}
	return ""
}

func (r *rig) aviObjects() (all []aviObject) {
	for _, kind := range []string{"pool", "vsvip", "virtualservice", "l4policyset", "httppolicyset", "vrfcontext"} {
		for _, name := range r.Avi.Names(kind) {
			if body, exists := r.Avi.Get(kind, name); exists {
				o := aviObject{kind: kind, body: body}
				_ = json.Unmarshal(body, &o) // What does not decode is missing, which is found.
				all = append(all, o)
			}
		}
	}
	return all
}

var (
	versionPath = regexp.MustCompile(`"/(v\d+)"`)
	routesPath  = regexp.MustCompile(`"/(route-\d+)/(v\d+)"`)
)

func (r *rig) readAvi() picture {
	p := picture{aviRoutes: {}, aviPools: {}, aviServers: {}, aviVIPs: {}, aviServices: {}, aviHosts: {}, aviPaths: {}, aviGateway: {}}
	for _, o := range r.aviObjects() {
		for _, route := range o.Routes {
			p[aviRoutes]["node-"+strings.Split(route.Prefix.Address.Addr, ".")[2]] = versionOfAddress(route.NextHop.Addr)
		}
		if match := routesPath.FindSubmatch(o.body); match != nil {
			p[aviGateway][string(match[1])] = versionOfLabel(string(match[2]))
		}
		owner := o.owner()
		switch family, _, _ := strings.Cut(owner, "-"); family + " " + o.kind {
		case "service pool":
			p[aviPools][owner] = check.Unversioned
			// While the port changes, the old pool stands beside the new.
			for _, server := range o.Servers {
				p[aviServers][endpointsOf(owner)] = max(p[aviServers][endpointsOf(owner)], versionOfAddress(server.IP.Addr))
			}
		case "service vsvip":
			p[aviVIPs][owner] = check.Unversioned
		case "service virtualservice":
			p[aviServices][owner] = o.Services[0].Port
		case "ingress virtualservice":
			p[aviHosts][owner] = check.Unversioned
		case "ingress httppolicyset":
			if match := versionPath.FindSubmatch(o.body); match != nil {
				p[aviPaths][owner] = versionOfLabel(string(match[1]))
			}
		}
	}
	return p
}
