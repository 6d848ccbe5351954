package restore

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/document"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

func one(t *testing.T, text string) (object manifest.Object) {
	t.Helper()
	if err := document.Parse([]byte(text), nil, func(d document.Document) error { object = d.Object; return nil }); err != nil || object == nil {
		t.Fatalf("%s: %v", text, err)
	}
	manifest.CleanFile(object)
	return object
}

func TestWhatOnlyTheOldClusterKnewIsDropped(t *testing.T) {
	const core = "{apiVersion: v1, kind: "
	for in, want := range map[string]string{
		core + `Service, metadata: {name: a, annotations: {switchyard.dev/chosen-node-ports: "1"}}, spec: {clusterIP: x, clusterIPs: [x], healthCheckNodePort: 3, ports: [{nodePort: 1}, {nodePort: 2}]}}`: core +
			`Service, metadata: {name: a}, spec: {ports: [{nodePort: 1}, {}]}}`,
		core + `Service, metadata: {name: a, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"ports":[{"nodePort":2}]}}'}}, spec: {clusterIP: None, ports: [{nodePort: 2}]}}`: core +
			`Service, metadata: {name: a, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"ports":[{"nodePort":2}]}}'}}, spec: {clusterIP: None, ports: [{nodePort: 2}]}}`,
		core + `Pod, metadata: {name: a, generateName: a-, uid: u, finalizers: [f], ownerReferences: [{name: o}]}, spec: {nodeName: x, priority: 1, serviceAccountName: s,
		  volumes: [{name: s-token-x}, {name: v}], initContainers: [{volumeMounts: [{name: s-token-x}]}]}}`: core +
			`Pod, metadata: {name: a, finalizers: [f]}, spec: {serviceAccountName: s, volumes: [{name: v}], initContainers: [{}]}}`,
		core + `Service, metadata: {name: a, annotations: {switchyard.dev/chosen-cluster-ips: a4}}, spec: {clusterIP: a4, clusterIPs: [a4, a6]}}`: core +
			`Service, metadata: {name: a}, spec: {clusterIP: a4}}`,
		core + `Service, metadata: {name: a, annotations: {switchyard.dev/chosen-cluster-ips: "a4,a6"}}, spec: {clusterIP: a4, clusterIPs: [a4, a6]}}`: core +
			`Service, metadata: {name: a}, spec: {clusterIP: a4, clusterIPs: [a4, a6]}}`,
		core + `Service, metadata: {name: kube-dns, namespace: kube-system}, spec: {clusterIP: a4, clusterIPs: [a4]}}`: core +
			`Service, metadata: {name: kube-dns, namespace: kube-system}, spec: {clusterIP: a4}}`,
		core + `ServiceAccount, metadata: {name: s}, secrets: [{name: s-token-x}, {name: mine}]}`: core + `ServiceAccount, metadata: {name: s}, secrets: [{name: mine}]}`,
		core + `Secret, type: kubernetes.io/service-account-token, metadata: {name: t, annotations: {kubernetes.io/service-account.uid: u}}, data: {token: a, ca.crt: b, namespace: c}}`: core +
			`Secret, type: kubernetes.io/service-account-token, metadata: {name: t}, data: {namespace: c}}`,
		core + `PersistentVolume, metadata: {name: a, annotations: {pv.kubernetes.io/bound-by-controller: x}}, spec: {claimRef: {name: c, uid: u, resourceVersion: r}}}`: core +
			`PersistentVolume, metadata: {name: a}, spec: {claimRef: {name: c}}}`,
		core + `PersistentVolumeClaim, metadata: {name: a, annotations: {pv.kubernetes.io/bind-completed: x, volume.kubernetes.io/selected-node: x}}}`: core + `PersistentVolumeClaim, metadata: {name: a}}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {manualSelector: true, selector: {matchLabels: {controller-uid: u}}}}`:           `{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {manualSelector: true, selector: {matchLabels: {controller-uid: u}}}}`,
	} {
		got := one(t, in)
		if portable(got); !reflect.DeepEqual(got, one(t, want)) {
			t.Errorf("%s became\n%s", in, manifest.YAML(got))
		}
	}
}

func TestWhatIsNeverRestored(t *testing.T) {
	for text, skipped := range map[string]bool{
		`{apiVersion: v1, kind: Node, metadata: {name: a}}`:                                                                                                            true,
		`{apiVersion: example.com/v1, kind: Node, metadata: {name: a}}`:                                                                                                false,
		`{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {kubernetes.io/config.mirror: x}}}`:                                                              true,
		`{apiVersion: v1, kind: Pod, metadata: {name: a}, status: {phase: Succeeded}}`:                                                                                 true,
		`{apiVersion: batch/v1, kind: Job, metadata: {name: a, annotations: {switchyard.dev/finished: "true"}}}`:                                                       true,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: extension-apiserver-authentication, namespace: kube-system}}`:                                              true,
		`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: s-token-x, annotations: {kubernetes.io/service-account.name: s}}}`: true,
		`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: ci, annotations: {kubernetes.io/service-account.name: s}}}`:        false,
	} {
		if reason := skipReason(one(t, text)); (reason != "") != skipped {
			t.Errorf("%s: %q", text, reason)
		}
	}
}

func TestNeitherDiffNorErrorShowsASecretsValue(t *testing.T) {
	have := one(t, `{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {copy: hunter2}}, data: {same: hunter2, changed: hunter2, gone: hunter2}}`)
	want := one(t, `{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {same: hunter2, changed: hunter3}, stringdata: {added: hunter4}, pw: hunter5}`)
	it := &item{id: idOf(want), target: idOf(want)}
	text := diff(it, have, want, nil) + diff(it, nil, want, nil) + without(credential.SecretValues(want), errors.New(`bad value hunter4 in "{hunter2}"`)).Error()
	if strings.Contains(text, "hunter") || !strings.Contains(text, `+  changed: "(hidden, changed)"`) || !strings.Contains(text, `-  gone:`) || strings.Contains(text, "-  same") {
		t.Error(text)
	}
}
