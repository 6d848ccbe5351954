package machines_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/gcesim"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

func (s *site) allowSecrets() {
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: default, name: bootstrap}, rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: default, name: bootstrap},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bootstrap}, subjects: [{kind: ServiceAccount, namespace: switchyard, name: machine-actuator}]}`)
}

func TestFileComesOnlyFromALabelledSecretAndAChangeRollsTheSet(t *testing.T) {
	s := newSite(t)
	replica := s.run()
	put := func(command string) {
		s.put("MachineSet", "set", `replicas: 1, template: {spec: {version: v1.37.2,
  provider: {gce: {machineType: e2-small, image: projects/p/global/images/i, additionalLabels: {team: a}, additionalMetadata: [{key: enable-oslogin, value: "TRUE"}]}},
  bootstrap: {preKubeadmCommands: [`+command+`], users: [{name: ops}], files: [{path: /token, contentFrom: {secret: {name: registry, key: token}}}]}}}`)
	}
	secret := func(labels, value string) {
		s.Apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: registry, labels: {` + labels + `}}, stringData: {token: ` + value + `}}`)
	}
	const label, value = `switchyard.dev/bootstrap: "true"`, "canary-value"
	secret("", value)
	put("first")
	s.await("Machine", "set-0", "Ready", "SecretUnusable", "forbidden")
	s.allowSecrets()
	s.await("Machine", "set-0", "Ready", "SecretUnusable", "lacks the label")
	secret(label, strings.Repeat("x", 200<<10))
	s.await("Machine", "set-0", "Ready", "UserDataUnusable", "may have 262144")
	Must(t, Equal("inserts", len(s.calls("insert")), 0))

	secret(label, value)
	s.awaitSet()
	vm, encoded := s.gce.Instances()[0], base64.StdEncoding.EncodeToString([]byte(value))
	Must(t, Equal("the VM", fmt.Sprint(vm.Labels["team"], vm.Metadata, strings.Contains(vm.UserData, encoded)), "amap[enable-oslogin:TRUE] true"))
	machines, err := json.Marshal(s.machines())
	Must(t, err)
	said := string(machines) + replica.Log()
	Must(t, Equal("the value is told", strings.Contains(said, value) || strings.Contains(said, encoded), false))

	put("second")
	s.awaitSet()
	Must(t, Equal("the only VM is new", len(s.gce.Instances()) == 1 && strings.Contains(s.gce.Instances()[0].UserData, "second"), true))
}

func TestNoPodCanComeBeforeANodeHasItsLabels(t *testing.T) {
	s := newSite(t)
	replica := s.run()
	hold, boot := gate(t)
	s.fault("insert", gcesim.Fault{HoldBoot: hold})
	s.put("Machine", "m", worker+", nodeLabels: {pool: a, dropped: b, node-role.kubernetes.io/batch: ''}")
	name := s.awaitMachine("m", "Provisioned", "WaitingForNode").Status.Instance.Name
	replica.Terminate()
	boot()
	Eventually(t, func() error { return Equal("Nodes", len(s.nodes()), 1) })
	s.awaitNode(name, "dropped=b pool=a switchyard.dev/uninitialized:NoSchedule")

	s.put("Machine", "m", worker+", nodeLabels: {pool: a, node-role.kubernetes.io/batch: ''}")
	s.run()
	s.awaitNode(name, "pool=a")
	_, labelled := s.node(name).Labels["node-role.kubernetes.io/batch"]
	Must(t, Equal("it has its role", labelled, true))
}

func TestVMStaysWhileItsSuccessorsUserDataIsUnusable(t *testing.T) {
	s := newSite(t)
	s.run()
	s.put("Machine", "one", worker)
	s.awaitRunning("one")
	s.put("Machine", "one", worker+", bootstrap: {files: [{path: /etc/motd, encoding: base64, content: '!'}]}")
	s.await("Machine", "one", "UpToDate", "UserDataUnusable", "/etc/motd")
	s.expect("1 Machines, 1 VMs, 1 Nodes, 0 tokens")
}

func TestReplacementGoesOnOnceItsSecretMayBeRead(t *testing.T) {
	s := newSite(t)
	replica := s.run()
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: motd, labels: {switchyard.dev/bootstrap: "true"}}, stringData: {text: hello}}`)
	s.put("Machine", "one", worker)
	s.awaitRunning("one")
	s.put("Machine", "one", worker+", bootstrap: {files: [{path: /etc/motd, contentFrom: {secret: {name: motd, key: text}}}]}")
	s.await("Machine", "one", "UpToDate", "SecretUnusable", "forbidden")
	s.expect("1 Machines, 1 VMs, 1 Nodes, 0 tokens")

	s.allowSecrets()
	Eventually(t, func() error {
		vms := s.gce.Instances()
		return Equal("the only VM has the file", len(vms) == 1 && strings.Contains(vms[0].UserData, "/etc/motd"), true)
	})
	permanent, err := replica.Metric("controller_runtime_terminal_reconcile_errors_total")
	Must(t, errors.Join(err, Equal("failures that wait for the longest backoff", permanent, 0)))
}
