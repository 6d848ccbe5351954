package machines_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/internal/cloud"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/gcesim"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// validate runs the real kubeadm on a join file.
func validate(t *testing.T, file string) error {
	bin, err := infra.FindBinDir()
	Must(t, err)
	if output, err := exec.CommandContext(t.Context(), filepath.Join(bin, "kubeadm"), "config", "validate", "--config", file).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// Only the guest can check v1beta3, which this kubeadm no longer reads.
func TestRealKubeadmAcceptsTheJoinFile(t *testing.T) {
	s := newSite(t)
	s.run()
	for name, version := range map[string]string{"v1beta4": "v1.31.0", "v1beta3": "v1.30.9"} {
		s.put("Machine", name, "version: "+version+", "+small+", taints: [{key: example.com/a, value: 'no', effect: NoSchedule}]")
		s.await("Machine", name, "UpToDate", "UpToDate", "")
	}
	var content string
	for _, vm := range s.gce.Instances() {
		var userData cloud.UserData
		Must(t, yaml.Unmarshal([]byte(vm.UserData), &userData))
		content = userData.Files[0].Content
		Must(t, Equal("the version", between(content, "kubeadm.k8s.io/", "\n"), between(vm.Name, "", "-")))
	}
	file := filepath.Join(t.TempDir(), "join.yaml")
	Must(t, os.WriteFile(file, []byte(content), 0o600))
	Must(t, validate(t, file))
	Must(t, os.WriteFile(file, []byte(strings.Replace(content, "taints", "taint", 1)), 0o600))
	Must(t, Equal("a misspelt field passes", validate(t, file) == nil, false))
}

func (s *site) awaitNode(name, want string) {
	s.t.Helper()
	Eventually(s.t, func() error {
		node := s.node(name)
		var marks []string
		for _, taint := range node.Spec.Taints {
			if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
				marks = append(marks, taint.ToString())
			}
		}
		for key, value := range node.Labels {
			if !strings.Contains(key, "/") {
				marks = append(marks, key+"="+value)
			}
		}
		return Equal("labels and taints", strings.Join(slices.Sorted(slices.Values(marks)), " "), want)
	})
}

func TestLabelsAndTaintsChangeInPlaceAndADeletedNodeIsLinkedAgain(t *testing.T) {
	s := newSite(t)
	boot, open := gate(t)
	s.fault("insert", gcesim.Fault{HoldBoot: boot})
	s.run()
	s.put("Machine", "m", worker+", taints: [{key: early, effect: NoSchedule}]")
	s.awaitMachine("m", "Provisioned", "WaitingForNode")
	s.put("Machine", "m", worker+", nodeLabels: {a: '1', b: '1'}, taints: [{key: t, value: '1', effect: NoSchedule}]")
	s.awaitMachine("m", "Provisioned", "WaitingForNode")
	open()
	first := s.awaitRunning("m").Status.NodeRef
	s.awaitNode(first.Name, "a=1 b=1 t=1:NoSchedule")

	s.patchNode(first.Name, `{"metadata": {"labels": {"theirs": "1"}}, "spec": {"taints": [{"key": "theirs", "effect": "NoExecute"}]}}`)
	s.awaitNode(first.Name, "a=1 b=1 t=1:NoSchedule theirs:NoExecute theirs=1")
	s.put("Machine", "m", worker+", nodeLabels: {a: '2'}, taints: [{key: u, effect: NoSchedule}]")
	s.awaitNode(first.Name, "a=2 theirs:NoExecute theirs=1 u:NoSchedule")

	s.Delete("nodes.v1.", "", first.Name)
	Must(t, Equal("nodeRef", s.awaitMachine("m", "Provisioned", "NodeDeleted").Status.NodeRef.Name, ""))
	s.gce.Reboot(first.Name)
	second := s.awaitRunning("m").Status.NodeRef
	Must(t, Equal("another life of the Node", second.UID == string(s.node(first.Name).UID) && second.UID != first.UID, true))
	s.awaitNode(first.Name, "a=2 u:NoSchedule")
	Must(t, Equal("VMs made", len(s.gce.Created()), 1))
}

func TestDrainWaitsForABudgetAndThenForVolumes(t *testing.T) {
	s := newSite(t)
	replica := s.run()
	s.put("Machine", "m", worker)
	node := s.awaitRunning("m").Status.NodeRef.Name
	s.Apply(fmt.Sprintf("{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: default, name: agent}, spec: {selector: {matchLabels: {app: agent}}, "+
		"template: {metadata: {labels: {app: agent}}, spec: {nodeName: %s, containers: [{name: c, image: c}]}}}}", node))
	agents := func() []corev1.Pod {
		pods, err := s.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=agent"})
		Must(t, err)
		return pods.Items
	}
	Eventually(t, func() error { return Equal("the DaemonSet's Pods", len(agents()), 1) })
	agent := agents()[0].UID
	s.pod("guarded", node, "")
	s.pod("free", node, "")
	s.pod("static", node, "annotations: {kubernetes.io/config.mirror: x}")
	s.pod("everywhere", node, "")
	_, err := s.Client.CoreV1().Pods("default").Patch(t.Context(), "everywhere", types.MergePatchType, []byte(`{"metadata": {"labels": {"switchyard.dev/drain": "skip"}}}`), metav1.PatchOptions{})
	Must(t, err)
	s.budget("everywhere", 1)
	s.budget("guarded", 1)
	s.patchNode(node, `{"status": {"volumesAttached": [{"name": "disk", "devicePath": ""}]}}`, "status")

	s.remove("Machine", "m")
	Eventually(t, func() error {
		return Equal("the message", s.get("Machine", "m").condition("Deleting").Message,
			"default/guarded is held by a PodDisruptionBudget: The disruption budget guarded needs 1 healthy pods and has 1 currently")
	})
	Must(t, Equal("cordoned", s.node(node).Spec.Unschedulable, true))
	s.budget("guarded", 0)
	s.awaitMachine("m", "Deleting", "WaitingForVolumeDetach")
	Must(t, Equal("the DaemonSet's Pod", agents()[0].UID, agent))
	Must(t, Equal("deletes so far", len(s.calls("delete")), 0))
	_, err = s.Client.CoreV1().Pods("default").Get(t.Context(), "static", metav1.GetOptions{})
	Must(t, err)
	s.patchNode(node, `{"status": {"volumesAttached": null}}`, "status")
	s.awaitCensus(nothing)
	Must(t, Equal("retries", replica.Value("workqueue_retries_total"), 0))

	s.put("Machine", "hurried", worker+", deletion: {nodeDrainTimeoutSeconds: 1}")
	s.pod("stubborn", s.awaitRunning("hurried").Status.NodeRef.Name, "")
	s.budget("stubborn", 1)
	s.remove("Machine", "hurried")
	s.awaitCensus(nothing)
}

func TestStandaloneMachinesAreReplacedOneAtATime(t *testing.T) {
	s := newSite(t)
	s.fleet(3)
	names := []string{"a", "b", "c"}
	for _, name := range names {
		s.put("Machine", name, "version: v1.36.4, "+small)
	}
	for _, name := range names {
		s.awaitRunning(name)
	}
	s.gce.Intercept(func(r gcesim.Request) gcesim.Fault {
		if vms := s.gce.Instances(); r.Verb == "insert" && len(vms) >= len(names) {
			t.Errorf("%s is made while there are %d VMs", r.Name, len(vms))
		}
		return gcesim.Fault{}
	})
	s.pod("guarded", s.get("Machine", "a").Status.NodeRef.Name, "")
	s.budget("guarded", 1)
	history := s.history()
	s.put("Machine", "a", worker)
	s.awaitMachine("a", "Updating", "DrainingNode")
	s.put("Machine", "b", worker)
	s.put("Machine", "c", strings.Replace(worker, "e2-small", "e2-medium", 1))
	s.await("Machine", "b", "UpToDate", "WaitingForTurn", "")
	s.await("Machine", "c", "UpToDate", "WaitingForTurn", "")
	s.budget("guarded", 0)
	for _, name := range names {
		s.await("Machine", name, "UpToDate", "UpToDate", "")
		Must(t, Equal("kubelet", s.node(s.awaitRunning(name).Status.NodeRef.Name).Status.NodeInfo.KubeletVersion, "v1.37.2"))
	}
	for _, state := range history() {
		Must(t, Equal(fmt.Sprint("two are available in ", state), count(state, isAvailable) >= 2, true))
	}
	s.expect("3 Machines, 3 VMs, 3 Nodes, 0 tokens")
	Must(t, Equal("VMs made, and c's type", fmt.Sprint(len(s.gce.Created()), " ", s.gce.Instances()[2].MachineType), "6 e2-medium"))
}

func TestControlPlaneIsNeverCreatedUpgradedDrainedOrDestroyed(t *testing.T) {
	s := newSite(t)
	s.run()
	s.put("Machine", "new", "role: control-plane, "+worker)
	s.awaitMachine("new", "Failed", "ControlPlaneCreateRefused")

	s.put("Machine", "promoted", worker)
	promoted := s.awaitRunning("promoted")
	node := promoted.Status.NodeRef.Name
	s.patchNode(node, `{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}`)
	s.put("Machine", "observed", fmt.Sprintf("role: control-plane, version: v1.38.0, providerID: %q, taints: [{key: a, effect: NoExecute}]", promoted.Spec.ProviderID))
	s.awaitRunning("observed")
	s.await("Machine", "observed", "UpToDate", "ControlPlaneUpgradeRefused", "kubeadm")
	s.put("Machine", "promoted", "version: v1.38.0, "+small)
	s.await("Machine", "promoted", "UpToDate", "ControlPlaneUpgradeRefused", "")
	for _, name := range []string{"new", "observed", "promoted"} {
		s.remove("Machine", name)
	}
	s.awaitMachine("promoted", "Deleting", "ControlPlaneProtected")
	s.expect("1 Machines, 1 VMs, 1 Nodes, 0 tokens")
	s.awaitNode(node, "")
	Must(t, Equal("cordoned, or deleted", s.node(node).Spec.Unschedulable || len(s.calls("delete")) > 0, false))
}

func TestTokenIsInNoEventStatusOrLog(t *testing.T) {
	s := newSite(t)
	history := s.history()
	var refusals int
	s.gce.Intercept(func(r gcesim.Request) (fault gcesim.Fault) {
		if r.Verb == "insert" && refusals < 2 {
			// The provider quotes the token, as it might in a complaint about the metadata.
			token := s.tokens()[0].Data
			fault = gcesim.Fault{Status: []int{403, 500}[refusals], Reason: fmt.Sprintf("quoting %s.%s", token["token-id"], token["token-secret"])}
			refusals++
		}
		return fault
	})
	replica := s.run("--log-level=debug")
	s.put("Machine", "m", worker)
	s.awaitRunning("m")
	_, secret, _ := strings.Cut(between(s.gce.Instances()[0].UserData, " token: ", "\n"), ".")
	s.remove("Machine", "m")
	s.awaitCensus(nothing)
	var events *corev1.EventList
	Eventually(t, func() (err error) {
		events, err = s.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{})
		return errors.Join(err, Equal("an Event of the deletion", strings.Contains(events.String(), "DeletingInstance"), true))
	})
	for what, text := range map[string]string{"Events": events.String(), "statuses": fmt.Sprint(history()), "log": replica.Log()} {
		if len(secret) != 16 || strings.Contains(text, secret) || !strings.Contains(text, "quoting (token)") {
			t.Errorf("the %s have the token's %d characters, or lack the refusal", what, len(secret))
		}
	}
}
