package deploy_test

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/shipped"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const release = "switchyard"

// helmCommand has the values on its standard input, and knows of no cluster.
func helmCommand(t *testing.T, values string, args ...string) *exec.Cmd {
	t.Helper()
	bin, err := infra.FindBinDir()
	Must(t, err)
	command := exec.CommandContext(t.Context(), filepath.Join(bin, "helm"), args...)
	command.Dir = t.TempDir()
	command.Env, command.Stdin = []string{"HOME=" + command.Dir}, strings.NewReader(values)
	return command
}

// template renders the chart as Argo CD does. An error has what Helm said.
func template(t *testing.T, values string, args ...string) ([]byte, error) {
	t.Helper()
	out, err := helmCommand(t, values, append([]string{"template", release, pathOf(t, "chart"), "--namespace", namespace, "--values", "-"}, args...)...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	return out, err
}

func renderChart(t *testing.T, values string, args ...string) shipped.Manifests {
	t.Helper()
	text, err := template(t, values, args...)
	Must(t, err)
	manifests, err := shipped.Decode(text)
	Must(t, err)
	return manifests
}

// newHelmSite has a namespace of another name than the usual, at the strictest Pod Security level.
func newHelmSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, infra.ClusterOptions{ControllerManager: true})
	s.namespace = "platform"
	s.kubectl("create", "namespace", s.namespace)
	s.kubectl("label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=restricted")
	return s
}

// upgrade installs the chart as make dist packs it, or changes its values.
func (s *site) upgrade(values string) {
	s.t.Helper()
	packed, err := exec.CommandContext(s.t.Context(), pathOf(s.t, "../hack/pack-chart.sh"), s.t.TempDir()).Output()
	Must(s.t, err)
	s.helm(values, "upgrade", "--install", release, strings.TrimSpace(string(packed)), "--values", "-")
}

// helm runs a command, and meanwhile the Pods of its hooks.
func (s *site) helm(values string, args ...string) {
	s.t.Helper()
	var out bytes.Buffer
	command := helmCommand(s.t, values, append(args, "--namespace", s.namespace, "--kubeconfig", s.Kubeconfig)...)
	command.Stdout, command.Stderr = &out, &out
	Must(s.t, command.Start())
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	Eventually(s.t, func() error {
		s.runJobs()
		return Equal("helm has ended", len(ended), 1)
	})
	if err := <-ended; err != nil {
		s.t.Fatalf("helm %q: %v\n%s", args, err, &out)
	}
}

func (s *site) runJobs() {
	s.t.Helper()
	client := s.Client.CoreV1().Pods(s.namespace)
	pods, err := client.List(s.t.Context(), metav1.ListOptions{LabelSelector: batchv1.JobNameLabel, FieldSelector: "status.phase=Pending"})
	Must(s.t, err)
	for _, pod := range pods.Items {
		s.prepare(pod).complete()
		pod.Status.Phase = corev1.PodSucceeded
		_, err := client.UpdateStatus(s.t.Context(), &pod, metav1.UpdateOptions{})
		Must(s.t, err)
	}
}

// newest returns a Pod of a workload's present template, which no controller would make while the old ones are unready.
func (s *site) newest(workload string) corev1.Pod {
	s.t.Helper()
	apps := s.Client.AppsV1()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: workload + "-"}}
	deployment, err := apps.Deployments(s.namespace).Get(s.t.Context(), workload, get)
	Must(s.t, err)
	pod.Spec = deployment.Spec.Template.Spec
	pod, err = s.Client.CoreV1().Pods(s.namespace).Create(s.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	Must(s.t, err)
	return *pod
}

// rollBroker waits until the StatefulSet has a new template, and then replaces its one server.
func (s *site) rollBroker(old server) server {
	s.t.Helper()
	Eventually(s.t, func() error {
		set, err := s.Client.AppsV1().StatefulSets(s.namespace).Get(s.t.Context(), "nats", get)
		Must(s.t, err)
		return Equal("the broker is to be restarted", set.Status.UpdateRevision != old.pod.Labels["controller-revision-hash"], true)
	})
	old.Kill()
	s.kubectl("delete", "pod", "-n", s.namespace, old.pod.Name, "--wait=false", "--ignore-not-found")
	return s.runServers(s.pods("nats", 1)...)[0]
}

func (s *site) names(kinds string) string {
	s.t.Helper()
	return s.kubectl("get", kinds, "-n", s.namespace, "-o", "jsonpath={.items[*].metadata.name}")
}

func (s *site) logins() string {
	s.t.Helper()
	return s.kubectl("get", "secrets", "-n", s.namespace, "nats-ca", "watcher-nats", "annotator-nats", "-o", "jsonpath={.items[*].data}")
}

func TestHelmInstallsUpgradesAndRollsBack(t *testing.T) {
	s := newHelmSite(t)
	const small = "nats: {replicas: 1}\n"
	s.upgrade(small)
	s.expectWorkloads("nats", "watcher")
	Must(t, Equal("CRDs", s.names("crds"), ""))
	Must(t, Equal("the roles, with nothing left of the hook", s.names("jobs,roles,rolebindings"), "switchyard-operator switchyard-viewer"))
	logins := s.logins()
	broker := s.runServers(s.pods("nats", 1)...)[0]
	watcher := s.runService(s.newest("watcher")).awaitReady()
	watcher.AwaitValue(1, "switchyard_watcher_resource_synced")
	watcher.AwaitValue(0, "switchyard_watcher_discovery_problems")
	watcher.Terminate()

	s.upgrade(small + `
annotator: {enabled: true, flags: {type: ExternalIP}}
services:
  greeter: {image: "registry.invalid/greeter:v1", reads: [configmaps]}`)
	s.expectWorkloads("nats", "watcher", "annotator", "greeter")
	broker = s.rollBroker(broker)
	s.runService(s.newest("watcher"))
	s.runService(s.newest("annotator"))
	greeter := s.runService(s.newest("greeter"))
	s.supply("hello", "greeting=good morning")
	greeter.AwaitLog("Hello", "good morning")
	s.expectAnnotating("first")

	s.helm("", "rollback", release, "1")
	s.expectWorkloads("nats", "watcher")
	s.rollBroker(broker)
	greeter.AwaitLog("uthorization")
	Must(t, Equal("the logins are as they were", s.logins() == logins, true))
}

func TestHelmUninstallEndsAndKeepsTheMachines(t *testing.T) {
	const (
		crds     = "clusters.switchyard.dev machines.switchyard.dev machinesets.switchyard.dev"
		actuator = "machine-actuator: {enabled: true, flags: {gce-endpoint: 'http://127.0.0.1:1/'}}"
	)
	s := newHelmSite(t)
	s.upgrade(actuator)
	s.kubectl("wait", "--for=condition=Established", "crds", "--all")
	s.kubectl("create", "-n", s.namespace, "-f", pathOf(t, "testdata/machine.yaml"))
	finalizers := func() string {
		return s.kubectl("get", "machine", "worker", "-n", s.namespace, "-o", "jsonpath={.metadata.finalizers[*]}{.metadata.deletionTimestamp}")
	}
	logins := s.logins()

	// Turned off, it may come back, and must then find a deleted Machine waiting.
	s.upgrade("")
	Must(t, Equal("CRDs without the actuator", s.names("crds"), crds))
	Must(t, Equal("finalizers without the actuator", finalizers(), "switchyard.dev/machine"))

	s.helm("", "uninstall", release)
	s.expectWorkloads()
	Must(t, Equal("finalizers after the uninstall", finalizers(), ""))
	Must(t, Equal("volumes", s.names("persistentvolumeclaims"), "data-nats-0 data-nats-1 data-nats-2"))
	if left := s.kubectl("get", "clusterroles,clusterrolebindings,roles,rolebindings,jobs", "-A", "-o", "name"); strings.Contains(left, "switchyard") {
		t.Errorf("the uninstall left something of these:\n%s", left)
	}

	// A new install takes up the CRDs and the logins, and mends the former.
	s.kubectl("patch", "crd", "machines.switchyard.dev", "--type=json", "--patch", `[{"op": "remove", "path": "/spec/names/categories"}]`)
	s.upgrade(actuator)
	Must(t, Equal("the logins are as they were", s.logins() == logins, true))
	Must(t, Equal("categories", s.kubectl("get", "crd", "machines.switchyard.dev", "-o", "jsonpath={.spec.names.categories[*]}"), "switchyard"))
	s.helm("", "uninstall", release)
	s.kubectl("delete", "-k", pathOf(t, "crds"), "--timeout=2m")
}

func TestHelmInstallsFiftyServices(t *testing.T) {
	s := newHelmSite(t)
	values := "nats: {replicas: 1}\nmonitoring: {dashboard: true}\ndefaults: {replicas: 0}\nservices:\n"
	for i := range 50 {
		name := fmt.Sprint("service-", i)
		if i == 0 {
			name = "greeter"
		}
		values += fmt.Sprintf("  %s: {image: 'registry.invalid/%[1]s:v1', reads: [configmaps], rules: [{apiGroups: [''], resources: [events], verbs: [create]}]}\n", name)
	}
	s.upgrade(values)
	Must(t, Equal("Deployments", len(strings.Fields(s.names("deployments"))), 51))
	s.runServers(s.pods("nats", 1)...)
	s.runService(s.newest("watcher"))
	s.runService(s.newest("greeter")).awaitReady()
	stored, err := s.Client.CoreV1().Secrets(s.namespace).Get(t.Context(), "sh.helm.release.v1."+release+".v1", get)
	Must(t, err)
	if size := len(stored.Data["release"]); size == 0 || size > corev1.MaxSecretSize/4 {
		t.Errorf("the release takes %d bytes of a Secret's %d", size, corev1.MaxSecretSize)
	}
}
