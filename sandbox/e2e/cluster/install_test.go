package cluster_test

import (
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/shipped"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const crds = "crd/clusters.switchyard.dev crd/machines.switchyard.dev crd/machinesets.switchyard.dev"

func (s *site) helm(verb string, args ...string) {
	s.t.Helper()
	s.must(s.try("helm", append([]string{verb, "switchyard", ours, "--wait", timeout}, args...)...))
}

func (s *site) checkFirstInstall() {
	s.helm("install", "deploy/chart", "--create-namespace")
	s.kubectl("label", "namespace", "switchyard", "pod-security.kubernetes.io/enforce=restricted")
	s.kubectl("wait", ours, "--for=condition=Ready", "pods", "--all", timeout)
	Must(s.t, Equal("the workloads", s.kubectl("get", ours, "deployments,statefulsets", "--output=name"), "deployment.apps/watcher\nstatefulset.apps/nats"))
	Must(s.t, Equal("a Node was annotated", strings.Contains(s.kubectl("get", "nodes", "--output=yaml"), overwrite), false))
	s.enableServices()
	s.t.Logf("With all well, the work takes %v", s.awaitWork())
}

func (s *site) enableServices(helmArgs ...string) {
	s.kubectl("create", "secret", "generic", ours, "git", "--from-file="+s.archive.files)
	s.kubectl("create", "secret", "generic", ours, "docker", "--from-file="+s.engine.files)
	values := gittest.WriteFile(s.t, filepath.Join(s.t.TempDir(), "values.yaml"), fmt.Sprintf(`
annotator:
  enabled: true
archiver:
  enabled: true
  ageRecipients: [%s]
  filesSecret: git
  flags:
    git-url: %s
    git-username: %s
    git-password-file: /etc/switchyard/files/password
    git-ca-file: /etc/switchyard/files/ca.crt
    commit-interval: 1s
machine-actuator:
  enabled: true
  filesSecret: docker
  flags:
    docker-host: tcp://%s
    docker-cert-path: /etc/switchyard/files
    docker-kubelet: true
    serving-certificates: true
`, s.archive.identity.Recipient(), s.archive.Remote, gittest.Username, s.engine.address))
	s.helm("upgrade", append(helmArgs, "deploy/chart", "--values="+values)...)
}

func (s *site) checkRemoval() {
	s.apply(`{apiVersion: switchyard.dev/v1alpha1, kind: MachineSet, metadata: {name: kept}, spec: {replicas: 1, template: {spec: %s}}}`, s.machineSpec())
	s.awaitKubectl("Running", "get", "machines", "--output=jsonpath={.items[*].status.phase}")
	node := s.kubectl("get", "machines", "--output=jsonpath={.items[0].status.nodeRef.name}")
	s.deployWeb("default", "spared", onNode(node))
	pod := s.kubectl("get", "pods", "--selector=app=spared", "--output=name")

	s.remove()
	s.awaitAnswer("west", "default", "spared")
	Must(s.t, Equal("the Pod", s.kubectl("get", "pods", "--selector=app=spared", "--output=name"), pod))
	Must(s.t, Equal("the Node's taints", s.kubectl("get", "node", node, "--output=jsonpath={.spec.taints}"), ""))
}

// remove takes away all of an install.
func (s *site) remove() {
	s.t.Helper()
	s.helm("uninstall")
	s.kubectl(append([]string{"delete", "namespace/switchyard", timeout}, strings.Fields(crds)...)...)
}

func (s *site) checkCLI() {
	s.kubectl("create", "serviceaccount", "looker")
	s.kubectl("create", "rolebinding", "looker", ours, "--role=switchyard-viewer", "--serviceaccount=default:looker")
	admin, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	Must(s.t, err)
	looker := filepath.Join(s.t.TempDir(), "kubeconfig")
	_, err = shipped.LoginIn(s.t.Context(), admin, "default", "looker", looker)
	Must(s.t, err)

	s.must(s.try("switchyard", "pause", "annotator", "--reason=lunch", "--kubeconfig="+s.Kubeconfig))
	s.await("lunch", func() (string, error) { return s.try("switchyard", "status", "--check", "--kubeconfig="+looker) })
	s.await("default/probe-0", func() (string, error) {
		return s.try("switchyard", "changes", "--author=kubectl", "--kubeconfig="+looker)
	})
	_, err = s.try("switchyard", "resume", "annotator", "--kubeconfig="+looker)
	Must(s.t, Equal("the viewer is refused", err != nil, true))
	s.must(s.try("switchyard", "resume", "annotator", "--kubeconfig="+s.Kubeconfig))
}
