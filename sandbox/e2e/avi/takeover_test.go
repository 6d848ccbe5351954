package avi_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/transcript"
)

const lbAddress, shard0, shard1 = "10.100.1.1", "10.100.1.2", "10.100.1.3"

// served is what a cluster from leftByAKO serves: an address, a URL and the server.
var served = [][3]string{
	{lbAddress, "http://any.test/", "10.1.0.1:8080"},
	{shard0, "https://shop.test/", "10.1.0.2:8080"},
	{shard0, "https://shop.test/blog", "10.1.0.3:8080"},
	{shard1, "http://plain.test/", "10.1.0.2:8080"},
}

// leftByAKO has a Service, an Ingress whose hosts are on two shards, a namespace that shares one of them, a wildcard, an empty shard, and another cluster.
func leftByAKO(t *testing.T, evh bool) *site {
	s, pair := newSite(t), issueBy(authorities()[0], "shop", "shop.test")
	s.serve("", serveEcho)
	for _, server := range []string{"10.1.0.1:8080", "10.1.0.7:8080"} { // Layer 4 adds no header.
		s.serve(server, func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set(avisim.ServerHeader, server)
			serveEcho(w, r)
		})
	}
	s.namespace("blog")
	s.balancer("lb", "10.1.0.1")
	s.backend("web", "10.1.0.2")
	s.backend("blog/web", "10.1.0.3")
	s.secret("tls", pair)
	s.Apply(fmt.Sprintf("{%s, spec: {tls: [{hosts: [shop.test], secretName: tls}], %s}}",
		header("networking.k8s.io/v1", "Ingress", "shop", "finalizers: [ingress.ako.vmware.com/finalizer, example.com/theirs]"), rules(rule("shop.test", "Prefix / web"), rule("plain.test", "Prefix / web"))))
	s.ingress("blog/shop", "tls: [{hosts: [shop.test], secretName: tls}], "+rules(rule("shop.test", "Prefix /blog web")))
	s.ingress("wild", rules(rule("*.wild.test", "Prefix / web"))) // AKO cannot write its status.
	s.secret("blog/tls", pair)
	s.publish(services, "lb", "="+lbAddress)
	s.publish(ingresses, "shop", "plain.test="+shard1, "shop.test="+shard0)
	s.publish(ingresses, "blog/shop", "shop.test="+shard0)

	a, neighbour := ako{s, "sandbox", evh}, ako{s, "sandbox-2", evh}
	a.l4("lb", lbAddress, "10.1.0.1")
	a.shard(0, shard0, akoHost{"shop.test", map[string]string{"/": "10.1.0.2", "/blog": "10.1.0.3"}, &pair})
	a.shard(1, shard1, akoHost{name: "plain.test", servers: map[string]string{"/": "10.1.0.2"}}, akoHost{name: "*.wild.test", servers: map[string]string{"/": "10.1.0.2"}})
	a.shard(2, "10.100.1.4")
	neighbour.l4("lb", "10.100.2.1", "10.2.0.1")
	neighbour.pool("sandbox-2--stale", "10.2.0.2")
	route := func(cluster string, n int) string {
		return fmt.Sprintf(`{"route_id": "%[1]s-f00-0", "labels": [{"key": "clustername", "value": %[1]q}], "prefix": {"ip_addr": {"type": "V4", "addr": "10.%[2]d.0.0"}, "mask": 24}, "next_hop": {"type": "V4", "addr": "192.168.0.%[2]d"}}`, cluster, n)
	}
	Must(t, s.avi.Patch("vrfcontext", "global", `{"static_routes": [`+route("sandbox", 1)+", "+route("sandbox-2", 2)+"]}"))
	s.Apply("{apiVersion: v1, kind: Node, metadata: {name: worker}, spec: {podCIDRs: [10.1.0.0/24]}}")
	s.patchStatus("nodes.v1.", "/worker", "{addresses: [{type: InternalIP, address: 192.168.0.1}]}")
	for _, request := range served {
		s.expectGet(request[0], request[1], request[2])
	}
	return s
}

func (s *site) takeover(args ...string) (output string, exit int) {
	command := exec.CommandContext(s.t.Context(), filepath.Join(ProgramDir(s.t), "avi-sync"), append([]string{"takeover", "--drain=0", "--kubeconfig", s.Kubeconfig}, args...)...)
	command.Env = s.avi.Env()
	text, _ := command.CombinedOutput() // The exit code tells.
	return string(text), command.ProcessState.ExitCode()
}

func (s *site) expectTakeover(wantExit int, args []string, texts ...string) string {
	s.t.Helper()
	output, exit := s.takeover(args...)
	if exit != wantExit || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(output, text) }) {
		s.t.Fatalf("takeover %v: want exit %d and %q, got exit %d and:\n%s", args, wantExit, texts, exit, output)
	}
	return output
}

// snapshot returns, whole, the objects whose names have the text.
func (s *site) snapshot(text string) (all string) {
	for _, entry := range s.avi.Inventory() {
		if parts := strings.SplitN(entry, "/", 3); strings.Contains(parts[2], text) {
			body, _ := s.avi.Get(parts[1], parts[2])
			all += string(body)
		}
	}
	return all
}

// expectTakenOver starts avi-sync, which must find nothing to do, and then be in charge.
func (s *site) expectTakenOver() {
	t := s.t
	for _, entry := range s.avi.Inventory() {
		if strings.Contains(entry, "/sandbox--") && !strings.Contains(entry, "/vsvip/") && !strings.HasSuffix(entry, "-2") {
			t.Errorf("%s is left", entry)
		}
	}
	Must(t, Equal("finalizers", fmt.Sprint(s.object(ingresses, "shop").GetFinalizers()), "[example.com/theirs]"))
	s.avi.ResetRequests()
	awaitSweep(t, s.run(oftenSwept))
	s.expectWrites()
	for _, request := range served {
		s.expectGet(request[0], request[1], request[2])
	}
	Must(t, Equal("addresses", fmt.Sprint(s.serviceAddresses("lb"), s.ingressAddresses("shop"), s.ingressAddresses("blog/shop")),
		fmt.Sprintf("[%s] map[plain.test:%s shop.test:%s] map[shop.test:%[3]s]", lbAddress, shard1, shard0)))
	s.expectGet(shard1, "http://a.wild.test/", "10.1.0.2:8080")
	Must(t, Equal("the wildcard's address", s.firstAddress("wild"), shard1))
	s.slice("lb", "{name: http, port: 8080}", "10.1.0.7")
	s.slice("web", "{name: http, port: 8080}", "10.1.0.8")
	s.awaitGet(lbAddress, "http://any.test/", "10.1.0.7:8080")
	s.awaitGet(shard1, "http://plain.test/", "10.1.0.8:8080")
	s.remove(services, "lb")
	s.awaitRoute(tcp(lbAddress, 80), "refused")
}

func TestTakeoverKeepsAddressesAndTraffic(t *testing.T) {
	for mode, evh := range map[string]bool{"EVH": true, "SNI": false} {
		t.Run(mode, func(t *testing.T) {
			s := leftByAKO(t, evh)
			neighbour := s.snapshot("sandbox-2--")
			plan := s.expectTakeover(0, nil, "adopt        "+lbAddress, "Ingress blog/shop, Ingress default/shop", "leave        10.100.1.4", "static routes of VRF global: 1", "release      Ingress default/shop")
			Must(t, Equal("gaps that the plan announces", strings.Count(plan, "takes no traffic"), map[bool]int{false: 2}[evh]))
			s.expectWrites()

			lasting, err := s.avi.DialContext(t.Context(), "tcp", lbAddress+":80")
			Must(t, err)
			defer func() { _ = lasting.Close() }()
			answers := bufio.NewReader(lasting)
			useLasting := func() {
				_, _ = io.WriteString(lasting, "GET / HTTP/1.1\r\nHost: any.test\r\n\r\n")
				response, err := http.ReadResponse(answers, nil)
				Must(t, err)
				Must(t, response.Body.Close())
			}
			useLasting()
			var stops []func() map[string]int
			for _, request := range served {
				stops = append(stops, s.keepGetting(request[0], request[1]))
			}
			done := s.expectTakeover(0, []string{"--apply", "--drain=1s"}, "Done.")
			useLasting()
			for i, stop := range stops {
				outcomes := stop()
				t.Log(served[i][1], outcomes)
				if (evh || i == 0) && (len(outcomes) != 1 || outcomes[served[i][2]] == 0) {
					t.Errorf("%s was interrupted: %v", served[i][1], outcomes)
				}
			}
			t.Log(done)
			s.expectTakenOver()
			Must(t, Equal("the other cluster's objects", s.snapshot("sandbox-2--"), neighbour))
			vrf, _ := s.avi.Get("vrfcontext", "global")
			Must(t, Equal("the other cluster's route is there", bytes.Contains(vrf, []byte("sandbox-2-f00-0")), true))
		})
	}
}

// TestTakeoverCanDieAfterEveryWrite lets each run make one write, and end with no answer to it.
func TestTakeoverCanDieAfterEveryWrite(t *testing.T) {
	for mode, evh := range map[string]bool{"EVH": true, "SNI": false} {
		t.Run(mode, func(t *testing.T) {
			s := leftByAKO(t, evh)
			s.avi.Intercept(func(r avisim.Request) avisim.Fault { return avisim.Fault{DropReply: r.IsWrite()} })
			runs := 1
			for ; ; runs++ {
				output, exit := s.takeover("--apply", unhurried)
				if exit == 0 {
					break
				}
				Must(t, Equal("writes after "+output, len(s.writes()), runs))
				for i, request := range served {
					if evh || i == 0 {
						s.expectGet(request[0], request[1], request[2])
					}
				}
			}
			s.avi.Intercept(nil)
			Must(t, Equal("there were many runs", runs > 20, true))
			s.expectTakenOver()
		})
	}
}

func TestTakeoverRefusesWhatItCannotKeep(t *testing.T) {
	s := leftByAKO(t, true)
	apply := []string{"--apply"}
	s.expectTakeover(1, []string{"--apply", "--cluster-name=sandbox-2"}, "so that is another cluster")
	s.expectTakeover(1, []string{"--apply", "--cluster-name=typo"}, "no VIPs of AKO")
	s.expectTakeover(1, []string{"--apply", "--host-policy=Strict"}, "would not serve host shop.test for Ingress")

	s.Apply(fmt.Sprintf("{%s, spec: {holderIdentity: ako-0, leaseDurationSeconds: 3600, renewTime: %q}}", header("coordination.k8s.io/v1", "Lease", "ako-lease-lock", ""), time.Now().UTC().Format(metav1.RFC3339Micro)))
	s.expectTakeover(1, apply, "AKO is still running (Lease default/ako-lease-lock)")
	s.remove("leases.v1.coordination.k8s.io", "ako-lease-lock")
	s.Apply("{" + header("v1", "ServiceAccount", "default", "") + "}")
	s.Apply("{" + header("v1", "Pod", "ako-0", "labels: {app.kubernetes.io/name: ako}") + ", spec: {containers: [{name: ako, image: ako}]}}")
	s.expectTakeover(0, nil, "Stop AKO (Pod default/ako-0)")
	s.expectTakeover(1, apply, "AKO is still running (Pod default/ako-0)")
	s.remove("pods.v1.", "ako-0")

	Must(t, s.avi.Create("admin", "httppolicyset", `{"name": "by-hand"}`))
	Must(t, s.avi.Patch("virtualservice", "sandbox--Shared-L7-EVH-1", `{"http_policies": [{"index": 0, "http_policy_set_ref": "`+ref("httppolicyset", "by-hand")+`"}]}`))
	s.expectTakeover(1, apply, "has an HTTP policy or a DataScript that AKO did not make")
	s.remove(ingresses, "wild")
	s.installRules()
	s.hostRule("plain", "fqdn: plain.test, datascripts: [login]")
	s.patchStatus(hostRules, "plain", "{status: Accepted}")
	s.expectTakeover(1, apply, "unsupported  "+shard1, "it serves host *.wild.test", "HostRule default/plain would no longer apply to plain.test: avi-sync does not support datascripts")
	s.expectWrites()

	// avi-sync, started too soon, gives nothing another address.
	replica := s.run(oftenSwept, "--no-static-routes")
	s.awaitEvent("lb", "SyncFailed", "run avi-sync takeover")
	s.awaitEvent("shop", "SyncFailed", "run avi-sync takeover")
	awaitSweep(t, replica)
	s.expectWrites()

	s.expectTakeover(0, []string{"--apply", "--leave-unsupported"}, "unsupported  "+shard1, "Done.")
	s.slice("lb", "{name: http, port: 8080}", "10.1.0.7")
	s.awaitGet(lbAddress, "http://any.test/", "10.1.0.7:8080")
	awaitSweep(t, replica)
	for _, request := range served[1:] {
		s.expectGet(request[0], request[1], request[2])
	}
	s.slice("blog/web", "{name: http, port: 8080}", "10.1.0.9")
	s.awaitGet(shard0, "https://shop.test/blog", "10.1.0.9:8080")
	Must(t, Equal("VIPs", len(s.avi.Names("vsvip")), 5))
}

func TestWalkThrough(t *testing.T) {
	s := leftByAKO(t, true)
	transcript.Follow(t, "docs/replace-ako.md", "", append(s.avi.Env(), "KUBECONFIG="+s.Kubeconfig, "SWITCHYARD_DRAIN=0"))
	for _, request := range served {
		s.expectGet(request[0], request[1], request[2])
	}
}
