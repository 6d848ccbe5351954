package avi_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// These are faults that were reported in AKO. Case 9 is with the Services.

func TestCase1ClusterWhoseNameExtendsOursIsLeftAlone(t *testing.T) {
	s := newSite(t)
	s.node("a", "192.0.2.1", "", "podCIDRs: [10.1.0.0/24]")
	s.balancer("web", "10.1.0.1")
	for _, name := range []string{"orange-new", "new-orange"} {
		other := s.run("--cluster-name", name)
		awaitIdle(t, other)
		other.Terminate()
	}
	theirs := s.avi.Inventory()
	const route = "10.1.0.0/24>192.0.2.1"
	s.awaitRoutes(route, route)

	ours := s.run("--cluster-name=orange", oftenSwept)
	s.awaitObjects(3 * 4)
	s.awaitRoutes(route, route, route)
	s.remove(services, "web")
	s.Delete("nodes.v1.", "", "a")
	s.awaitObjects(2 * 4)
	s.awaitRoutes(route, route)
	awaitSweep(t, ours)
	Must(t, Equal("what is left", fmt.Sprint(s.avi.Inventory()), fmt.Sprint(theirs)))
}

func TestCase2FaultOfTheAPIServerDeletesNothing(t *testing.T) {
	s := newSiteWithBackends(t)
	s.balancer("web", "10.1.0.1")
	s.balancer("gone", "10.1.0.1")
	s.ingress("site", rules(rule("a.test", "Prefix / one")))
	var failing atomic.Pointer[string]
	var refusals atomic.Int32
	proxy := "--master=" + s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if path := failing.Load(); path == nil || !strings.Contains(r.URL.Path, *path) {
			return false
		}
		http.Error(w, "not found", []int{404, 403, 500}[refusals.Add(1)%3])
		return true
	})
	replica := s.run(oftenSwept)
	s.front("site", "a.test")
	s.vip("web")
	s.vip("gone")
	s.avi.ResetRequests()
	s.APIServer.Kill()
	awaitSweep(t, replica)
	replica.Kill()
	Must(t, s.APIServer.Restart())
	Eventually(t, func() error { return s.Client.RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error() })

	for _, resource := range []string{"services", "ingresses", "endpointslices", "ingressclasses"} {
		failing.Store(&resource)
		replica = s.runWith([]string{"KUBECONFIG="}, proxy, oftenSwept)
		replica.AwaitProblem(resource)
		seen := refusals.Load()
		Eventually(t, func() error { return Equal("refused again", refusals.Load() > seen+1, true) })
		replica.Kill()
	}

	// Not even a true delete is acted on while the API server cannot confirm it.
	s.remove(services, "gone")
	failing.Store(new("/services/gone"))
	s.runWith([]string{"KUBECONFIG="}, proxy, oftenSwept).AwaitLog("services/default/gone", `"attempts":3`)
	s.expectWrites()
	before := len(s.avi.Inventory())
	failing.Store(nil)
	s.awaitObjects(before - 4)
}

func TestCase3LongestNamesAndPathsAreAllServed(t *testing.T) {
	s := newSiteWithBackends(t)
	label, path := strings.Repeat("a", 63), "/"+strings.Repeat("p", 2000)
	host, name := label+"."+label+"."+label+"."+label[:61], label+"/"+strings.Repeat("i", 253)
	s.namespace(label)
	s.balancer(label+"/"+label, "10.1.0.7")
	s.backend(label+"/"+label[:62]+"b", "10.1.0.8")
	s.secret(name, keyPair(t, "*.test"))
	s.ingress(name, "tls: [{secretName: "+strings.Repeat("i", 253)+"}], "+rules(rule(host, "Prefix /short "+label, "Prefix "+path+" "+label[:62]+"b")))
	s.run("--cluster-name", label[:32], "--https-redirect=false")
	front := s.front(name, host)
	s.awaitRoute(at(front, "/short"), "10.1.0.7:8080")
	s.awaitRoute(overTLS(at(front, path)), "10.1.0.8:8080")
	s.awaitRoute(tcp(s.vip(label+"/"+label), 80), "10.1.0.7:8080")
}

func TestCase4AddressComesOnceTheRangeIsEnlarged(t *testing.T) {
	s := newSiteWithBackends(t)
	s.avi.SetAddressLimit(0)
	s.balancer("web", "10.1.0.1")
	s.ingress("site", rules(rule("a.test", "Prefix / one")))
	replica := s.run()
	s.awaitEvent("web", "SyncFailed", "No available free IPs")
	s.awaitEvent("site", "SyncFailed", "No available free IPs")
	replica.AwaitValue(2, "switchyard_stuck_keys")
	s.avi.SetAddressLimit(2)
	s.awaitRoute(tcp(s.vip("web"), 80), one)
	s.awaitRoute(s.front("site", "a.test"), one)
	replica.AwaitValue(0, "switchyard_stuck_keys")
	Must(t, Equal("permanent errors", replica.Value("controller_runtime_terminal_reconcile_errors_total"), 0))
}

func TestCase5EditDuringAnUpgradeArrivesAfterIt(t *testing.T) {
	s := newSite(t)
	s.balancer("web", "10.1.0.1")
	replica := s.run()
	vip := s.vip("web")
	awaitIdle(t, replica)
	s.avi.Intercept(func(r avisim.Request) (fault avisim.Fault) {
		if r.IsWrite() {
			fault = avisim.Fault{Status: 403, Body: `{"error": "Configuration is disallowed during upgrade"}`}
		}
		return fault
	})
	s.service("web", "type: LoadBalancer, ports: [{name: http, port: 81}]")
	s.awaitEvent("web", "SyncFailed", "during upgrade")
	s.avi.Intercept(nil)
	s.awaitRoute(tcp(vip, 81), one)
	Must(t, Equal("permanent errors", replica.Value("controller_runtime_terminal_reconcile_errors_total"), 0))
}

func TestCase6StatusIsClearedThoughAviHasNothingLeft(t *testing.T) {
	s := newSiteWithBackends(t)
	s.ingress("site", rules(rule("a.test", "Prefix / one")))
	var refusing atomic.Bool
	args := []string{"--master=" + s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := refusing.Load() && strings.HasSuffix(r.URL.Path, "/status")
		if refused {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return refused
	})}
	replica := s.runWith([]string{"KUBECONFIG="}, args...)
	s.front("site", "a.test")
	refusing.Store(true)
	s.ingress("site", "ingressClassName: other, "+rules(rule("a.test", "Prefix / one")))
	s.awaitObjects(0)
	replica.Kill()
	Must(t, Equal("addresses at the crash", len(s.ingressAddresses("site")), 1))
	s.run()
	Eventually(t, func() error { return Equal("addresses", len(s.ingressAddresses("site")), 0) })
}

func TestCase7DeleteGoesOnPastA404(t *testing.T) {
	s := newSite(t)
	s.balancer("web", "10.1.0.1")
	replica := s.run()
	s.vip("web")
	awaitIdle(t, replica)
	s.avi.ResetRequests()
	s.avi.Intercept(func(r avisim.Request) avisim.Fault {
		if r.Method == http.MethodDelete && r.Kind == "virtualservice" {
			_ = s.avi.Delete(r.Kind, r.Name) // The status below shows that it worked.
		}
		return avisim.Fault{}
	})
	s.remove(services, "web")
	Eventually(t, func() error { return Equal("writes", len(s.writes()), 4) })
	s.expectWrites("DELETE virtualservice 404", "DELETE l4policyset 204", "DELETE vsvip 204", "DELETE pool 204")
	s.awaitObjects(0)
}

func TestCase8PoolOfAnotherNameIsReplacedAfterItsUserIsRepointed(t *testing.T) {
	s := newSite(t)
	s.balancer("web", "10.1.0.1")
	replica := s.run()
	vip := s.vip("web")
	replica.Terminate()
	Must(t, s.avi.Patch("pool", s.named("pool", ".web."), `{"name": "as-an-older-release-named-it"}`))
	s.avi.ResetRequests()
	awaitIdle(t, s.run())
	s.expectWrites("POST pool 201", "PUT l4policyset 200", "DELETE pool 204")
	s.awaitRoute(tcp(vip, 80), one)
}

func TestCase10ConcurrentEditSurvivesOurs(t *testing.T) {
	s := newSite(t)
	s.balancer("web", "10.1.0.1")
	s.run(oftenSwept)
	vip, name := s.vip("web"), s.named("vsvip", ".web.")
	edits := map[string]string{
		"vsvip": `{"dns_info": [{"fqdn": "by-hand.test"}]}`,
		"vrfcontext": `{"description": "by-hand", "static_routes": [{"route_id": "1", "if_name": "by-hand", "labels": [{"key": "clustername", "value": "sandbox"}],
			"prefix": {"ip_addr": {"addr": "10.9.0.0", "type": "V4"}, "mask": 16}, "next_hop": {"addr": "192.0.2.9", "type": "V4"}}]}`,
	}
	var edited sync.Map
	s.avi.Intercept(func(r avisim.Request) avisim.Fault {
		if _, again := edited.LoadOrStore(r.Method+r.Kind, true); r.Method == http.MethodPut && !again {
			if err := s.avi.Patch(r.Kind, r.Name, edits[r.Kind]); err != nil {
				t.Error(err)
			}
		}
		return avisim.Fault{}
	})
	s.avi.ResetRequests()
	Must(t, s.avi.Patch("vsvip", name, fmt.Sprintf(`{"vip": [{"vip_id": "0", "enabled": false, "ip_address": {"addr": %q, "type": "V4"}}]}`, vip)))
	s.awaitRoute(tcp(vip, 80), one)
	s.node("a", "192.0.2.1", "", "podCIDRs: [10.1.0.0/24]")
	s.awaitRoutes("10.1.0.0/24>192.0.2.1", "10.9.0.0/16>192.0.2.9")

	for kind, name := range map[string]string{"vsvip": name, "vrfcontext": "global"} {
		document, _ := s.avi.Get(kind, name)
		Must(t, errors.Join(
			Equal(kind+" met a conflict", slices.Contains(s.writes(), "PUT "+kind+" 412"), true),
			Equal("edits left in "+string(document), strings.Count(string(document), "by-hand"), strings.Count(edits[kind], "by-hand")),
		))
	}
}
