package machines_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/gcesim"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// These are faults that were reported in other machine controllers.

func TestCase1CrashesAfterTheCreateLeaveOneVM(t *testing.T) {
	s := newSite(t)
	accepted, killed := make(chan struct{}), make(chan struct{})
	s.fault("insert", gcesim.Fault{After: func() {
		accepted <- struct{}{}
		<-killed
	}})
	s.put("Machine", "m", worker)
	replica := s.run()
	for life := range 3 {
		<-accepted
		replica.Kill()
		if life == 2 { // By now GCE has forgotten the request ID, and answers 409.
			Eventually(t, func() error { return Equal("state", s.gce.Instances()[0].Status, "RUNNING") })
			s.gce.ExpireOperations()
			s.gce.Intercept(nil)
		}
		killed <- struct{}{}
		Must(t, replica.Restart())
	}
	s.awaitRunning("m")
	inserts := s.calls("insert")
	Must(t, Equal("VMs made, and the last answer", [2]int{len(s.gce.Created()), inserts[len(inserts)-1].Status}, [2]int{1, 409}))
}

func TestCase2DeleteDuringACreateWaitsForIt(t *testing.T) {
	s := newSite(t)
	replica := s.run()
	// With no answer there is no operation to wait for, only time.
	for _, unanswered := range []bool{false, true} {
		hold, open := gate(t)
		accepted := make(chan struct{})
		deleted, answer := gate(t)
		s.fault("insert", gcesim.Fault{Hold: hold, Hidden: true, DropReply: unanswered, After: func() {
			close(accepted)
			<-deleted
		}})
		s.put("Machine", "m", worker)
		<-accepted
		s.remove("Machine", "m")
		answer()
		s.awaitMachine("m", "Deleting", "WaitingForCreate")
		replica.Kill()
		Must(t, replica.Restart())
		s.awaitCalls(map[bool]string{false: "poll", true: "get"}[unanswered], 2)
		s.awaitMachine("m", "Deleting", "WaitingForCreate")
		open()
		s.awaitGone("m")
		s.expect(nothing)
	}
}

func TestCase3SweepDeletesOnlyProvenOrphansAndOnlyIfAsked(t *testing.T) {
	s := newSite(t)
	s.gce = startGCE(t, gcesim.Options{PageSize: 2})
	s.put("MachineSet", "set", "replicas: 3, template: {spec: {"+worker+"}}")
	replica := s.run(oftenSwept)
	s.awaitSet()
	ours := s.gce.Instances()[0].Labels
	add := func(name string, age time.Duration, label, value string) {
		labels := maps.Clone(ours)
		labels[label] = value
		s.gce.Add(gcesim.Instance{Name: name, Labels: labels}, age)
	}
	add("orphan", time.Hour, "switchyard-machine-uid", "gone")
	add("another-clusters", time.Hour, "switchyard-cluster-id", "other")
	add("of-a-newer-release", time.Hour, "switchyard-format", "2")
	add("control-plane", time.Hour, "switchyard-machine-uid", "gone")
	s.Apply("{apiVersion: v1, kind: Node, metadata: {name: cp, labels: {node-role.kubernetes.io/control-plane: ''}}, spec: {providerID: 'gce://sandbox/us-central1-a/control-plane'}}")
	add("young", 0, "switchyard-machine-uid", "gone")
	replica.AwaitValue(1, "switchyard_machine_orphans")
	replica.AwaitLog("no Machine has", "us-central1-a/orphan")
	replica.Terminate()

	// Every VM is old enough for this replica, and it cannot read the Machines.
	var refusing atomic.Bool
	replica = s.runThrough(s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := refusing.Load() && strings.Contains(r.URL.Path, "/machines")
		if refused {
			http.NotFound(w, r)
		}
		return refused
	}), "--sweep-period=2s", "--delete-orphans", "--orphan-min-age=1ms").AwaitReady()
	refusing.Store(true)
	replica.AwaitLog("orphans.switchyard.dev", `"attempts":4`)
	replica.Kill()
	s.APIServer.Kill()
	replica = s.run(oftenSwept, "--delete-orphans")
	replica.AwaitProblem("connection refused")
	Must(t, Equal("deletes", len(s.calls("delete")), 0))

	Must(t, s.APIServer.Restart())
	Eventually(t, func() error { return Equal("VMs", len(s.gce.Instances()), 7) })
	for i := range 4 {
		add(fmt.Sprint("one-of-many-", i), time.Hour, "switchyard-machine-uid", "gone")
	}
	replica.Terminate()
	s.run(oftenSwept, "--delete-orphans").AwaitLog("Holding the sweep's deletes")
	for _, call := range s.calls("delete") {
		Must(t, Equal("deleted", call.Name, "orphan"))
	}
}

func TestCase4FinalizerStaysUntilTheVMIsGone(t *testing.T) {
	s := newSite(t)
	s.run()
	s.put("Machine", "m", worker)
	s.awaitRunning("m")
	s.fault("delete", gcesim.Fault{OperationError: "INTERNAL_ERROR"})
	s.remove("Machine", "m")
	s.await("Machine", "m", "Deleting", "ProviderFailed", "INTERNAL_ERROR")
	s.expect("1 Machines, 1 VMs, 1 Nodes, 0 tokens")
	s.gce.Intercept(nil)
	s.awaitGone("m")
	s.expect(nothing)
}

func TestCase5MachineThatNeverHadAVMIsReleased(t *testing.T) {
	s := newSite(t)
	s.run("--settle-time=1s")
	s.put("Machine", "never-asked", "clusterName: absent, "+worker)
	s.awaitMachine("never-asked", "Pending", "ClusterNotFound")
	s.put("Machine", "invalid", strings.Replace(worker, "e2-small", "e2-enormous", 1))
	s.put("Machine", "mended", strings.Replace(worker, "e2-small", "e2-enormous", 1))
	s.awaitMachine("invalid", "Failed", "InvalidConfiguration")
	s.awaitMachine("mended", "Failed", "InvalidConfiguration")
	for _, name := range []string{"never-asked", "invalid"} {
		s.remove("Machine", name)
		s.awaitGone(name)
	}
	Must(t, Equal("calls that are no list", len(s.gce.Requests())-len(s.calls("list")), 2))
	s.put("Machine", "mended", worker)
	s.awaitRunning("mended")

	s.fault("*", gcesim.Fault{Status: 503, Reason: "backendError"})
	s.put("Machine", "unsure", worker)
	s.awaitMachine("unsure", "Provisioning", "CreateFailed")
	s.remove("Machine", "unsure")
	s.await("Machine", "unsure", "Deleting", "ProviderFailed", "backendError")
	s.gce.Intercept(nil)
	s.awaitGone("unsure")
	s.expect("1 Machines, 1 VMs, 1 Nodes, 0 tokens")
}

func TestCase6OnlyTheProviderIDLinksANode(t *testing.T) {
	s := newSite(t)
	s.run()
	s.put("Machine", "a", worker)
	a := s.awaitRunning("a")
	s.gce.Remove(a.Status.Instance.Name)
	boot, _ := gate(t)
	s.fault("insert", gcesim.Fault{HoldBoot: boot})
	s.put("Machine", "b", worker)
	b := s.awaitMachine("b", "Provisioned", "WaitingForNode")
	s.patchNode(a.Status.NodeRef.Name, fmt.Sprintf(`{"status": {"addresses": [{"type": "InternalIP", "address": %q}]}}`, b.Status.Addresses[0].Address), "status")
	s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {providerID: 'gce://other/zone/%[1]s'}}", b.Status.Instance.Name))
	s.put("Machine", "b", worker+", nodeLabels: {look: again}")
	s.awaitMachine("b", "Provisioned", "WaitingForNode")

	for _, name := range []string{"first", "second"} {
		s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {providerID: %q}}", name, b.Spec.ProviderID))
	}
	s.await("Machine", "b", "Ready", "DuplicateProviderID", "second")
	s.Delete("nodes.v1.", "", "second")
	Must(t, Equal("linked to", s.awaitMachine("b", "Running", "NodeNotReady").Status.NodeRef.Name, "first"))
	s.remove("Machine", "a")
	s.remove("Machine", "b")
	s.awaitCensus("0 Machines, 0 VMs, 1 Nodes, 0 tokens")
	s.node(b.Status.Instance.Name)
}

func TestCase7NodeStaysUntilItsVMIsGone(t *testing.T) {
	s := newSite(t)
	s.run()
	s.put("Machine", "m", worker)
	s.awaitRunning("m")
	hold, open := gate(t)
	s.fault("delete", gcesim.Fault{Hold: hold})
	s.remove("Machine", "m")
	s.awaitCalls("poll", 3)
	s.expect("1 Machines, 1 VMs, 1 Nodes, 0 tokens")
	open()
	s.awaitCensus(nothing)
	Must(t, Equal("deletes", len(s.calls("delete")), 1))
}

func TestCase8NodeThatJoinsDuringTheDeletionGoesToo(t *testing.T) {
	s := newSite(t)
	boot, _ := gate(t)
	s.fault("insert", gcesim.Fault{HoldBoot: boot})
	s.run("--join-timeout=1s")
	s.put("Machine", "m", worker)
	m := s.awaitMachine("m", "Failed", "JoinTimeout")
	s.expect("1 Machines, 1 VMs, 0 Nodes, 0 tokens")
	// It registers at the last moment, as the provider says that the VM is gone.
	s.gce.Intercept(func(r gcesim.Request) gcesim.Fault {
		if r.Verb == "get" && len(s.gce.Instances()) == 0 {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Status.Instance.Name}, Spec: corev1.NodeSpec{ProviderID: m.Spec.ProviderID}}
			if _, err := s.Client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{}); err != nil {
				t.Log(err)
			}
		}
		return gcesim.Fault{}
	})
	s.remove("Machine", "m")
	s.awaitGone("m")
	s.expect(nothing)
}

func TestCase9DrainOfAnUnreachableNodeEndsAndHonoursBudgets(t *testing.T) {
	s := newSite(t)
	s.run()
	s.put("Machine", "m", worker)
	node := s.awaitRunning("m").Status.NodeRef.Name
	s.pod("guarded", node, "")
	s.pod("slow", node, "")
	s.budget("guarded", 1)
	s.gce.StopGuest(node)
	Must(t, s.Client.CoreV1().Pods("default").Delete(t.Context(), "slow", *metav1.NewDeleteOptions(3600)))
	s.setNodeReady(node, corev1.ConditionUnknown)
	s.patchNode(node, `{"status": {"volumesAttached": [{"name": "disk", "devicePath": ""}]}}`, "status")
	s.remove("Machine", "m")
	s.await("Machine", "m", "Deleting", "DrainingNode", "default/guarded is held by a PodDisruptionBudget")
	s.budget("guarded", 0)
	s.awaitCensus(nothing)
}

func TestCase10TokenOutlivesItsTTLUntilTheNodeJoins(t *testing.T) {
	s := newSiteAlone(t)
	create, created := gate(t)
	boot, booted := gate(t)
	s.fault("insert", gcesim.Fault{Hold: create, HoldBoot: boot})
	s.run("--token-ttl=6s")
	s.put("Machine", "m", worker)
	s.awaitMachine("m", "Provisioning", "Creating")
	outliveExpiry := func() {
		first := s.tokens()[0]
		expiry, err := time.Parse(time.RFC3339, string(first.Data["expiration"]))
		Must(t, err)
		Must(t, Equal("short-lived", time.Until(expiry) <= 6*time.Second, true))
		Eventually(t, func() error { return Equal("expired", time.Now().After(expiry), true) })
		Must(t, Equal("the token", s.tokens()[0].UID, first.UID))
	}
	outliveExpiry()
	created()
	s.awaitMachine("m", "Provisioned", "WaitingForNode")
	outliveExpiry()
	booted()
	s.awaitRunning("m")
	s.expect("1 Machines, 1 VMs, 1 Nodes, 0 tokens")
}

func TestCase11WrongCredentialsFailNoMachineAndMassLossReplacesNone(t *testing.T) {
	s := newSite(t)
	replica := s.run(oftenSwept, "--unhealthy-timeout=1h")
	s.put("MachineSet", "set", "replicas: 3, template: {spec: {"+worker+"}}")
	s.awaitSet()
	history := s.history()
	s.put("Cluster", "main", "provider: {gce: {project: sandbox, zone: us-central1-b}}") // The VMs stay where they were made.
	s.awaitCalls("list", 6)
	for _, status := range []int{401, 403} {
		s.fault("*", gcesim.Fault{Status: status, Reason: "forbidden"})
		s.awaitCalls("list", 4)
	}
	Must(t, Equal("changes of Machines", len(history()), 0))

	s.gce.Intercept(nil)
	for _, vm := range s.gce.Instances() {
		s.gce.Remove(vm.Name)
	}
	s.awaitMachine("set-0", "Failed", "InstanceGone")
	s.await("MachineSet", "set", "Remediating", "TooManyUnhealthy", "3 of 3")
	replica.Terminate()
	s.gce.ResetRequests()
	s.run(oftenSwept, "--unhealthy-timeout=1ms")
	s.awaitCalls("list", 6)
	Must(t, Equal("calls that are no list", len(s.gce.Requests())-len(s.calls("list")), 0))
	s.remove("MachineSet", "set")
	s.awaitCensus(nothing)
}

func TestCase12FailedOperationIsShownAndTriedAgainAsANewRequest(t *testing.T) {
	s := newSite(t)
	history := s.history()
	faults := []gcesim.Fault{{Status: 403, Reason: "rateLimitExceeded"}, {OperationError: "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS"}, {}}
	s.gce.Intercept(func(r gcesim.Request) (fault gcesim.Fault) {
		if r.Verb == "insert" {
			fault = faults[len(s.calls("insert"))]
		}
		return fault
	})
	s.run()
	s.put("Machine", "m", worker)
	s.awaitRunning("m")
	inserts := s.calls("insert")
	Must(t, Equal("the request ID after a refusal, and after a failure", [2]bool{inserts[1].RequestID == inserts[0].RequestID, inserts[2].RequestID == inserts[1].RequestID}, [2]bool{true, false}))
	shown := false
	for _, state := range history() {
		m := state["m"]
		if !shown && m.Status.Phase != "" && m.Status.Phase != "Provisioning" {
			t.Fatalf("the phase is %s before the failure", m.Status.Phase)
		}
		shown = shown || strings.Contains(m.condition("InfrastructureReady").Message, "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS")
	}
	Must(t, Equal("the code was shown", shown, true))
}

func TestVMOfAnotherWithTheSameNameIsLeftAlone(t *testing.T) {
	s := newSite(t)
	s.gce.Intercept(func(r gcesim.Request) gcesim.Fault {
		if r.Verb == "insert" {
			s.gce.Add(gcesim.Instance{Name: r.Name}, 0)
		}
		return gcesim.Fault{}
	})
	s.run()
	s.put("Machine", "m", worker)
	s.awaitMachine("m", "Failed", "NameTaken")
	s.remove("Machine", "m")
	s.awaitCensus("0 Machines, 1 VMs, 0 Nodes, 0 tokens")
}
