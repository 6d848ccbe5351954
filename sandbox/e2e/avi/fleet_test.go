package avi_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/pki"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

func (s *site) fleet(size int, args ...string) (replicas []*Replica) {
	broker := StartBroker(s.t, 1, "")
	broker.AwaitSynced(On(s.t, s.Cluster, broker).Start("watcher"))
	for range size {
		replicas = append(replicas, s.join(broker, args...))
	}
	AwaitEvenShares(s.t, replicas...)
	return replicas
}

func TestThreeReplicasLoseNoUpdateOfASharedParent(t *testing.T) {
	s := newSiteWithBackends(t)
	replicas := s.fleet(3)
	const count = 30
	name, host := func(i int) string { return fmt.Sprint("i", i) }, func(i int) string { return fmt.Sprintf("h%d.test", i) }
	pairs := map[int]pki.Pair{}
	put := func(i int, service string) {
		pairs[i] = keyPair(t, host(i))
		s.secret(name(i), pairs[i])
		s.ingress(name(i), fmt.Sprintf("tls: [{hosts: [%s], secretName: %s}], %s", host(i), name(i),
			rules(rule(host(i), "Prefix / "+service), rule("shared.test", fmt.Sprintf("Prefix /%d %s", i, service)))))
	}
	expect := func(server string) {
		t.Helper()
		for i, pair := range pairs {
			s.awaitCertificate(s.front(name(i), host(i)), pair)
			s.awaitRoute(overTLS(s.front(name(i), host(i))), server)
			s.awaitRoute(at(s.front(name(i), "shared.test"), fmt.Sprint("/", i)), server)
		}
		// The parent and the shared host have three each, and the other hosts a certificate besides.
		s.awaitObjects(6 + 4*len(pairs))
	}
	for i := range count {
		put(i, "one")
	}
	expect(one)
	for _, replica := range replicas {
		Must(t, Equal(replica.Name()+" wrote", replica.Logged("Wrote to Avi") > 0, true))
	}
	s.awaitEvent(name(0), "Synced", "Avi serves it at")

	// The parent's owner dies among the changes, and comes back with an empty mirror.
	owner := replicas[slices.IndexFunc(replicas, func(r *Replica) bool { return r.Logged("Wrote to Avi", "parents.avi/namespace.default") > 0 })]
	for i := range count {
		if i == count/2 {
			owner.Kill()
		}
		if put(i, "two"); i%3 == 0 {
			s.remove(ingresses, name(i))
			delete(pairs, i)
		}
	}
	expect(two)
	Must(t, owner.Restart())
	for i := range count {
		put(i, "one")
	}
	expect(one)
	for i := range count {
		s.remove(ingresses, name(i))
	}
	s.awaitObjects(0)
}

func TestReplicasShareOneRequestBudget(t *testing.T) {
	s := newSite(t)
	const budget, count = 40, 30
	replicas := s.fleet(3, fmt.Sprint("--request-budget=", budget))
	awaitBudget := func(replicas ...*Replica) {
		Eventually(t, func() error {
			total := 0.0
			for _, replica := range replicas {
				total += replica.Value("switchyard_avi_request_budget")
			}
			return Equal("the sum of the budgets", math.Round(total), budget)
		})
	}
	awaitBudget(replicas...)
	s.avi.ResetRequests()
	for i := range count {
		s.service(fmt.Sprint("s", i), "type: LoadBalancer, ports: [{port: 80}]")
	}
	s.awaitObjects(4 * count)
	// A slow machine can only make this longer. Each replica may have one request in hand, and one on its way.
	requests := s.avi.Requests()
	if took := requests[len(requests)-1].At.Sub(requests[0].At).Seconds(); float64(len(requests)-2*len(replicas)) > budget*took {
		t.Errorf("%d requests in %.2f s", len(requests), took)
	}
	replicas[0].Terminate()
	awaitBudget(replicas[1:]...)
}

func TestEveryReplicaHearsThatAParentHasAnotherAddress(t *testing.T) {
	s := newSiteWithBackends(t)
	const count = 8
	for i := range count {
		s.ingress(fmt.Sprint("i", i), rules(rule(fmt.Sprintf("h%d.test", i), "Prefix / one")))
	}
	replica := s.run()
	for i := range count {
		s.front(fmt.Sprint("i", i), fmt.Sprintf("h%d.test", i))
	}
	replica.Terminate()
	// The replicas have all read the old address by the time that there is a new one.
	s.avi.SetAddressLimit(0)
	replicas := s.fleet(3, `--vip-networks=[{"networkName": "vip-network", "v6cidr": "fd00:100::/64"}]`)
	s.awaitEvent("i0", "SyncFailed", "No available free IPs")
	for _, replica := range replicas {
		Eventually(t, func() error { return Equal("swept", replica.Value(lastSweep) > 0, true) })
	}
	s.avi.SetAddressLimit(1)
	for i := range count {
		Eventually(t, func() error {
			front := s.front(fmt.Sprint("i", i), fmt.Sprintf("h%d.test", i))
			return Equal(front.Address, s.outcome(front)+fmt.Sprint(strings.Contains(front.Address, ":")), one+"true")
		})
	}
}

func TestChangedEndpointGoesAheadOfABacklog(t *testing.T) {
	s := newSite(t)
	const count = 20
	s.balancer("web", "10.1.0.1")
	replica := s.run("--request-budget=5")
	vip := s.vip("web")
	// The order is what counts, so nothing is written until the change has come.
	arrived := make(chan struct{})
	s.avi.Intercept(func(avisim.Request) avisim.Fault {
		<-arrived
		return avisim.Fault{}
	})
	for i := range count {
		s.service(fmt.Sprint("s", i), "type: LoadBalancer, ports: [{port: 80}]")
	}
	Eventually(t, func() error {
		return Equal("there is a backlog", replica.Value("switchyard_avi_backlog") > count/2, true)
	})
	s.slice("web", "{name: http, port: 8080}", "10.1.0.2")
	replica.AwaitValue(5, "controller_runtime_active_workers")
	s.avi.ResetRequests()
	close(arrived)
	s.awaitRoute(tcp(vip, 80), two)
	Must(t, Equal(fmt.Sprint("only those under way came first in ", s.writes()), slices.Index(s.writes(), "PUT pool 200") <= 4, true))
}

func TestLastKnownVersionOfAHeldDeleteIsNotWritten(t *testing.T) {
	s := newSite(t)
	broker := StartBroker(t, 1, "")
	watcher := On(t, s.Cluster, broker).Start("watcher")
	for i := range 5 {
		s.node(fmt.Sprint("n", i), fmt.Sprint("192.0.2.", i+1), "", fmt.Sprintf("podCIDRs: [10.%d.0.0/24]", i+1))
	}
	broker.Await(event.Key{Resource: "nodes", Name: "n4"}, event.Upsert)
	watcher.Terminate()
	for i := range 4 {
		s.Delete("nodes.v1.", "", fmt.Sprint("n", i))
	}
	Must(t, watcher.Restart())
	watcher.AwaitLog("Holding deletes")
	s.join(broker)
	var vrf []byte
	Eventually(t, func() error {
		vrf, _ = s.avi.Get("vrfcontext", "global")
		return Equal("the live Node has its route", bytes.Contains(vrf, []byte("10.5.0.0")), true)
	})
	Must(t, Equal("routes", bytes.Count(vrf, []byte("next_hop")), 1))
}
