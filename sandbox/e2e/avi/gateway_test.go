package avi_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/pki"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const (
	gatewayAPI     = "gateway.networking.k8s.io/v1"
	gatewayClasses = "gatewayclasses.v1.gateway.networking.k8s.io"
	gateways       = "gateways.v1.gateway.networking.k8s.io"
	httpRoutes     = "httproutes.v1.gateway.networking.k8s.io"
	grants         = "referencegrants.v1.gateway.networking.k8s.io"

	ourGatewayClass = "{apiVersion: " + gatewayAPI + ", kind: GatewayClass, metadata: {name: avi}, spec: {controllerName: ako.vmware.com/avi-lb}}"
	openListener    = "listeners: [{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]"
)

func (s *site) installGatewayAPI() {
	s.t.Helper()
	for _, plural := range []string{"gatewayclasses", "gateways", "listenersets", "referencegrants", "httproutes", "grpcroutes", "tlsroutes", "tcproutes", "udproutes"} {
		s.Apply(GatewayCRD(s.t, plural))
	}
	s.Apply(ourGatewayClass)
}

func (s *site) gateway(path, spec string) {
	s.t.Helper()
	s.Apply(fmt.Sprintf("{%s, spec: {gatewayClassName: avi, %s}}", header(gatewayAPI, "Gateway", path, ""), spec))
}

// httpRoute attaches to the Gateway default/edge.
func (s *site) httpRoute(path, host string, rules ...string) {
	s.t.Helper()
	s.Apply(fmt.Sprintf("{%s, spec: {parentRefs: [{namespace: default, name: edge}], hostnames: [%q], rules: [%s]}}", header(gatewayAPI, "HTTPRoute", path, ""), host, strings.Join(rules, ", ")))
}

func forward(prefix, backend, more string) string {
	namespace, name := split(backend)
	return fmt.Sprintf("{matches: [{path: {value: %q}}], backendRefs: [{namespace: %s, name: %s, port: 80}], %s}", prefix, namespace, name, more)
}

func (s *site) object(resource, path string) *unstructured.Unstructured {
	s.t.Helper()
	namespace, name := split(path)
	parsed, _ := schema.ParseResourceArg(resource)
	object, err := s.Dynamic.Resource(*parsed).Namespace(namespace).Get(s.t.Context(), name, metav1.GetOptions{})
	Must(s.t, err)
	return object
}

// reported has the parts of a status that the kinds of Gateway API share.
type reported struct {
	Conditions []metav1.Condition
	Addresses  []gatewayv1.GatewayStatusAddress
	Parents    []gatewayv1.RouteParentStatus
}

func (s *site) statusOf(resource, path string) (status reported, generation int64) {
	s.t.Helper()
	object := s.object(resource, path)
	data, err := json.Marshal(object.Object["status"])
	Must(s.t, errors.Join(err, json.Unmarshal(data, &status)))
	return status, object.GetGeneration()
}

// awaitCondition waits for a current one that begins as "TYPE=STATUS REASON: MESSAGE" does.
func (s *site) awaitCondition(resource, path, want string) reported {
	s.t.Helper()
	var status reported
	Eventually(s.t, func() error {
		var generation int64
		status, generation = s.statusOf(resource, path)
		conditions := status.Conditions
		for _, parent := range status.Parents {
			conditions = append(conditions, parent.Conditions...)
		}
		return Equal(fmt.Sprint(path, " has ", want, " among ", conditions), slices.ContainsFunc(conditions, func(c metav1.Condition) bool {
			return c.ObservedGeneration == generation && strings.HasPrefix(fmt.Sprintf("%s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message), want)
		}), true)
	})
	return status
}

func (s *site) programmed(path string) string {
	s.t.Helper()
	return s.awaitCondition(gateways, path, "Programmed=True").Addresses[0].Value
}

// newGatewaySite has the Gateway default/edge and the Service default/web.
func newGatewaySite(t *testing.T) *site {
	t.Helper()
	s := newSite(t)
	s.installGatewayAPI()
	s.serve("", serveEcho)
	s.backend("web", "10.1.0.1")
	s.gateway("edge", openListener)
	return s
}

func TestGatewayAPIStartsWhenItsCRDsAppear(t *testing.T) {
	s := newSite(t)
	s.serve("", serveEcho)
	s.balancer("web", "10.1.0.1")
	replicas := s.fleet(2, oftenSwept)
	s.vip("web")

	s.installGatewayAPI()
	s.gateway("edge", openListener)
	s.httpRoute("shop", "shop.test", forward("/", "web", ""))
	address := s.programmed("edge")
	s.awaitGet(address, "http://shop.test/", "10.1.0.1:8080")
	s.slice("web", "{name: http, port: 8080}", "10.1.0.2")
	s.awaitGet(address, "http://shop.test/", "10.1.0.2:8080")
	s.awaitCondition(httpRoutes, "shop", "ResolvedRefs=True")

	versions := func() string {
		return s.object(gateways, "edge").GetResourceVersion() + " " + s.object(httpRoutes, "shop").GetResourceVersion()
	}
	awaitSweep(t, replicas[0])
	awaitSweep(t, replicas[1])
	before := versions()
	s.avi.ResetRequests()
	replicas[0].Kill()
	AwaitEvenShares(t, replicas[1])
	awaitSweep(t, replicas[1])
	s.expectWrites()
	Must(t, Equal("the versions after a failover", versions(), before))

	s.remove(gateways, "edge")
	s.awaitObjects(4) // Those of the Service.
	Eventually(t, func() error {
		status, _ := s.statusOf(httpRoutes, "shop")
		return Equal("the route's parents", len(status.Parents), 0)
	})
}

func TestGrantsOpenAndCloseNamespaces(t *testing.T) {
	s := newGatewaySite(t)
	s.namespace("vault")
	s.backend("vault/api", "10.1.0.9")
	s.secret("vault/tls", issue("vault", "shop.test"))
	s.gateway("edge", "listeners: [{name: http, port: 80, protocol: HTTP}, {name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{namespace: vault, name: tls}]}}]")
	s.httpRoute("shop", "shop.test", forward("/", "vault/api", ""))
	s.run()
	address := s.programmed("edge")
	closed := func() {
		s.awaitCondition(httpRoutes, "shop", "ResolvedRefs=False RefNotPermitted")
		s.awaitCondition(gateways, "edge", "Accepted=True ListenersNotValid")
		s.awaitGet(address, "http://shop.test/", "500")
		s.awaitObjects(5) // No pool and no key is left.
		Must(t, Equal("the certificate", s.shown(address, "shop.test"), "none"))
	}
	closed()
	s.Apply(`{` + header(gatewayAPI, "ReferenceGrant", "vault/open", "") + `, spec: {to: [{group: "", kind: Service}, {group: "", kind: Secret, name: tls}], from: [
  {group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: default}, {group: gateway.networking.k8s.io, kind: Gateway, namespace: default}]}}`)
	s.awaitGet(address, "https://shop.test/", "10.1.0.9:8080")
	s.secret("vault/tls", issue("renewed", "shop.test"))
	Eventually(t, func() error { return Equal("the certificate", s.shown(address, "shop.test"), "renewed") })
	s.secret("vault/tls", pki.Pair{Cert: []byte("half"), Key: []byte("written")})
	Eventually(t, func() error {
		status := fmt.Sprint(s.object(gateways, "edge").Object["status"])
		return Equal(status, strings.Contains(status, "its last certificate is served"), true)
	})
	s.expectGet(address, "https://shop.test/", "10.1.0.9:8080")
	s.remove(grants, "vault/open")
	closed()
}

func TestNamespaceLabelsDecideWhoAttaches(t *testing.T) {
	s := newGatewaySite(t)
	s.gateway("edge", "listeners: [{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {edge: open}}}}}]")
	s.httpRoute("shop", "shop.test", forward("/", "web", ""))
	s.run()
	address := s.programmed("edge")
	for _, step := range [][3]string{{"open", "Accepted=True", "10.1.0.1:8080"}, {"shut", "Accepted=False NotAllowedByListeners", "404"}} {
		s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {edge: " + step[0] + "}}}")
		s.awaitCondition(httpRoutes, "shop", step[1])
		s.awaitGet(address, "http://shop.test/", step[2])
	}
}

func TestOtherControllersStatusesAreLeftAlone(t *testing.T) {
	s := newGatewaySite(t)
	s.Apply("{apiVersion: " + gatewayAPI + ", kind: GatewayClass, metadata: {name: other}, spec: {controllerName: example.com/other}}")
	s.Apply(fmt.Sprintf("{%s, spec: {gatewayClassName: other, %s}}", header(gatewayAPI, "Gateway", "theirs", ""), openListener))
	route := func(parents string) {
		s.Apply(fmt.Sprintf("{%s, spec: {parentRefs: [%s]}}", header(gatewayAPI, "HTTPRoute", "shop", ""), parents))
	}
	route("{name: theirs}, {name: edge}")
	parsed, _ := schema.ParseResourceArg(httpRoutes)
	_, err := s.Dynamic.Resource(*parsed).Namespace("default").Patch(t.Context(), "shop", types.MergePatchType, []byte(`{"status": {"parents": [{"controllerName": "example.com/other", "parentRef": {"name": "theirs"},
  "conditions": [{"type": "Accepted", "status": "False", "reason": "Theirs", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}]}}`), metav1.PatchOptions{}, "status")
	Must(t, err)
	before, _ := s.statusOf(httpRoutes, "shop")
	untouched := func() string {
		return s.object(gateways, "theirs").GetResourceVersion() + " " + s.object(gatewayClasses, "/other").GetResourceVersion()
	}
	versions := untouched()

	s.run()
	Must(t, Equal("their entry", reflect.DeepEqual(s.awaitCondition(httpRoutes, "shop", "Accepted=True").Parents[0], before.Parents[0]), true))
	route("{name: theirs}")
	Eventually(t, func() error {
		status, _ := s.statusOf(httpRoutes, "shop")
		return Equal("only their entry is left", reflect.DeepEqual(status, before), true)
	})
	Must(t, Equal("the versions of their objects", untouched(), versions))

	s.programmed("edge")
	s.Apply(fmt.Sprintf("{%s, spec: {gatewayClassName: other, %s}}", header(gatewayAPI, "Gateway", "edge", ""), openListener))
	s.awaitObjects(0)
	status, _ := s.statusOf(gateways, "edge")
	Must(t, Equal("addresses of a Gateway that has left", len(status.Addresses), 0))
}

func TestInvalidRouteHarmsNoOther(t *testing.T) {
	s := newGatewaySite(t)
	s.httpRoute("shop", "shop.test", forward("/", "web", ""))
	s.httpRoute("admin", "shop.test", forward("/admin", "web", "filters: [{type: ExtensionRef, extensionRef: {group: example.com, kind: Login, name: staff}}]"))
	s.httpRoute("search", "shop.test", "{matches: [{path: {type: RegularExpression, value: '/a.*'}}]}", forward("/search", "missing", ""))
	s.run()
	address := s.programmed("edge")
	s.awaitCondition(httpRoutes, "admin", "Accepted=False UnsupportedValue: Dropped Rule 0: the filter ExtensionRef")
	s.awaitCondition(httpRoutes, "search", "PartiallyInvalid=True UnsupportedValue: Dropped Rule 0: regular expressions")
	for path, want := range map[string]string{"/": "10.1.0.1:8080", "/about": "10.1.0.1:8080", "/admin/users": "500", "/search": "500"} {
		s.expectGet(address, "http://shop.test"+path, want)
	}
}

func TestHostThatAviRefusesHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := siteOn(t, StartCluster(t, infra.ClusterOptions{}), startAvi(t, avisim.Options{Rate: -1, Limits: avisim.Limits{ChildrenPerParent: 1}}))
	s.installGatewayAPI()
	s.serve("", serveEcho)
	s.backend("web", "10.1.0.1")
	s.backend("next", "10.1.0.2")
	s.gateway("edge", openListener)
	s.httpRoute("shop", "shop.test", forward("/", "web", ""))
	s.run()
	address := s.programmed("edge")
	s.awaitGet(address, "http://shop.test/", "10.1.0.1:8080")

	s.httpRoute("blog", "blog.test", forward("/", "web", ""))
	s.awaitCondition(gateways, "edge", "Programmed=False Invalid")
	s.httpRoute("shop", "shop.test", forward("/", "next", ""))
	s.awaitGet(address, "http://shop.test/", "10.1.0.2:8080")
	s.remove(httpRoutes, "blog")
	s.programmed("edge")
}

func TestGatewayKeepsItsAddressThroughMistakes(t *testing.T) {
	s := newGatewaySite(t)
	s.run()
	address := s.programmed("edge")
	for i, mistake := range []struct {
		condition string
		commit    func()
	}{
		{"Programmed=False AddressNotUsable", func() { s.gateway("edge", "addresses: [{value: 192.0.2.1}], "+openListener) }},
		{"Accepted=False UnsupportedAddress", func() { s.gateway("edge", "addresses: [{type: Hostname, value: edge.test}], "+openListener) }},
		{"Accepted=False Invalid: GatewayClass avi does not exist", func() { s.remove(gatewayClasses, "/avi") }},
	} {
		mistake.commit()
		Must(t, Equal("the address", s.awaitCondition(gateways, "edge", mistake.condition).Addresses[0].Value, address))
		host := fmt.Sprint("host", i, ".test")
		s.httpRoute("shop", host, forward("/", "web", ""))
		s.awaitGet(address, "http://"+host+"/", "10.1.0.1:8080")
	}
	s.Apply(ourGatewayClass)
	s.gateway("edge", "listeners: [{name: raw, port: 80, protocol: example.com/raw}]")
	s.awaitCondition(gateways, "edge", "Accepted=False ListenersNotValid")
	s.gateway("edge", "addresses: [{value: "+address+"}], "+openListener)
	Must(t, Equal("the address", s.programmed("edge"), address))

	for _, addresses := range []string{"{value: 10.100.7.7}", "{value: 10.100.7.7}, {value: 'fd00:100::7'}", "{value: 10.100.7.7}, {value: 'fd00:100::8'}"} {
		s.gateway("edge", "addresses: ["+addresses+"], "+openListener)
		s.awaitGet(s.programmed("edge"), "http://host2.test/", "10.1.0.1:8080")
		Must(t, Equal("VIPs", len(s.avi.Names("vsvip")), 1))
	}
}

func TestNewGatewayWaitsForItsAddressWithoutChurn(t *testing.T) {
	s := newGatewaySite(t)
	s.httpRoute("shop", "shop.test", forward("/", "web", ""))
	s.avi.SetAddressLimit(0)
	replica := s.run(oftenSwept)
	s.awaitCondition(gateways, "edge", "Programmed=False AddressNotAssigned")
	awaitSweep(t, replica)
	Must(t, Equal("deletes", slices.ContainsFunc(s.writes(), func(write string) bool { return strings.HasPrefix(write, "DELETE") }), false))
	s.avi.SetAddressLimit(-1)
	s.awaitGet(s.programmed("edge"), "http://shop.test/", "10.1.0.1:8080")
}

func TestPortPassesBetweenHTTPAndTCP(t *testing.T) {
	s := newGatewaySite(t)
	s.httpRoute("shop", "shop.test", forward("/", "web", ""))
	s.Apply(fmt.Sprintf("{%s, spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 80}]}]}}", header(gatewayAPI, "TCPRoute", "raw", "")))
	s.run()
	address := s.programmed("edge")
	for _, ports := range [][2]int{{80, 81}, {81, 80}, {80, 81}} {
		s.gateway("edge", fmt.Sprintf("listeners: [{name: http, port: %d, protocol: HTTP}, {name: raw, port: %d, protocol: TCP}]", ports[0], ports[1]))
		Must(t, Equal("the address", s.programmed("edge"), address))
		s.awaitRoute(tcp(address, ports[0]), "404")
		s.awaitRoute(tcp(address, ports[1]), "10.1.0.1:8080")
	}
	// A port that passes only one way deletes nothing, and so cuts no other port's connections.
	s.avi.ResetRequests()
	s.gateway("edge", "listeners: [{name: http, port: 81, protocol: HTTP}, {name: raw, port: 82, protocol: TCP}]")
	s.programmed("edge")
	s.expectWrites("PUT l4policyset 200", "PUT virtualservice 200", "PUT virtualservice 200")
}

func TestTLSRoutesShareAPortByServerName(t *testing.T) {
	s := newGatewaySite(t)
	s.backend("next", "10.1.0.2")
	for name, spec := range map[string]string{
		"exact": "hostnames: [a.shop.test], rules: [{backendRefs: [{name: web, port: 80}]}]",
		"wide":  "hostnames: ['*.shop.test'], rules: [{backendRefs: [{name: web, port: 80}, {name: next, port: 80}]}]",
		"lost":  "hostnames: [b.shop.test], rules: [{backendRefs: [{name: missing, port: 80}]}]",
	} {
		s.Apply(fmt.Sprintf("{%s, spec: {parentRefs: [{name: edge}], %s}}", header(gatewayAPI, "TLSRoute", name, ""), spec))
	}
	s.run()
	s.programmed("edge")
	s.gateway("edge", "listeners: [{name: http, port: 81, protocol: HTTP}, {name: tls, port: 80, protocol: TLS, tls: {mode: Passthrough}}]")
	address := s.programmed("edge")
	for name, want := range map[string]string{"A.shop.test": "10.1.0.1:8080", "x.y.shop.test": "10.1.0.1:8080 10.1.0.2:8080", "b.shop.test": "", "shop.test": "", "": ""} {
		s.awaitRoute(avisim.Query{Address: address, Port: 80, Host: name}, want)
	}
}

func TestExplainSaysWhatBecameOfRoutesAndRules(t *testing.T) {
	s := newGatewaySite(t)
	s.installRules()
	s.namespace("other")
	s.backend("shop", "10.1.0.9")
	s.ingress("shop", rules(rule("shop.test", "Prefix / shop")))
	s.backend("blog", "10.1.0.8")
	s.ingress("blog", rules(rule("blog.test", "Prefix / blog")))
	s.httpRule("other/stray", "fqdn: shop.test")
	s.httpRule("unfit", "fqdn: blog.test, paths: [{target: /, healthMonitors: [missing]}]")
	broker := StartBroker(t, 1, "")
	s.Launch(t, "watcher", broker.Env("watcher"))
	s.join(broker)
	s.httpRoute("good", "a.example.com", forward("/", "web", ""))
	s.httpRoute("broken", "b.example.com", forward("/", "missing", ""))
	s.Apply(fmt.Sprintf("{%s, spec: {parentRefs: [{name: other}]}}", header(gatewayAPI, "HTTPRoute", "foreign", "")))
	for object, texts := range map[string][]string{
		"gateway/edge":                     {"Avi serves it at"},
		"httproute/good":                   {"avi-sync: synced", "it is attached to edge"},
		"httproute/broken":                 {"avi-sync: partly served", "missing"},
		"httproute/foreign":                {"avi-sync: ignored", "none of its parents"},
		"service/web":                      {"avi-sync: synced"},
		"service/shop":                     {"avi-sync: synced"},
		"endpointslice/web":                {"avi-sync: synced", "default/edge"},
		"httprule/unfit":                   {"avi-sync: partly served", "it is rejected"},
		"httprule/stray --namespace=other": {"avi-sync: ignored", "no Ingress"},
	} {
		Eventually(t, func() error {
			explain := exec.CommandContext(t.Context(), filepath.Join(ProgramDir(t), "switchyard"), append([]string{"explain"}, strings.Fields(object)...)...)
			explain.Env = broker.Env("viewer")
			output, err := explain.CombinedOutput()
			return errors.Join(err, Equal(fmt.Sprintf("%s has %q", output, texts), slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(output), text) }), false))
		})
	}
}
