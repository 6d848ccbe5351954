package annotator_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// This test has the cluster to itself, as its annotator has no selector.
func TestOldToolsCommandLine(t *testing.T) {
	f := newFixture(t)
	node := f.createNode("a", nil, first4)
	node.update(func(object *corev1.Node) { object.Labels = nil })
	defer node.delete()

	f.run("annotator", "--standalone", "-logtostderr", "-v=6", "-v", "2", "-alsologtostderr=false",
		"-stderrthreshold", "INFO", "-vmodule=controller=6", "-log_dir", t.TempDir(), "-log_backtrace_at=main.go:1",
		"-kubeconfig", f.kubeconfig, "-master="+cluster.RESTConfig().Host, "-type", "InternalIP",
	).awaitReconciles(node, 1)
	node.wantOverwrites(values{overwrite4: local4})
	f.wantRequests(requests{"patch nodes": 1})
}

func TestTypeTakesAnyLetterCase(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.start("--type=internalip")
	f.createNode("a", nil, first4).awaitOverwrites(values{overwrite4: local4})
}

// execute runs an annotator that has no cluster until it exits.
func execute(t *testing.T, env string, args ...string) (output string, status int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), filepath.Join(testbed.ProgramDir(t), "annotator"), args...)
	command.Env = []string{"SWITCHYARD_STANDALONE=true", env}
	out, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), command.ProcessState.ExitCode()
}

func TestBadSettingExitsWithOneLineThatNamesIt(t *testing.T) {
	t.Parallel()
	for env, flag := range map[string]string{
		"SWITCHYARD_TYPE=Hostname":             "--type",
		"SWITCHYARD_ANNOTATION_PREFIX=flannel": "--annotation-prefix",
		"SWITCHYARD_NODE_SELECTOR=pool in a":   "--node-selector",
	} {
		if output, status := execute(t, env); status != 2 || !strings.Contains(output, flag) || strings.Count(output, "\n") != 1 {
			t.Errorf("with %s: exit status %d and output %q", env, status, output)
		}
	}
}

func TestGlogFlagsAreHiddenAndHaveNoVariables(t *testing.T) {
	t.Parallel()
	if help, _ := execute(t, "", "--help"); !strings.Contains(help, "--node-selector") || strings.Contains(help, "stderr") {
		t.Errorf("help:\n%s", help)
	}
	if output, _ := execute(t, "SWITCHYARD_LOGTOSTDERR=maybe", "--type=Hostname"); !strings.Contains(output, "--type") {
		t.Errorf("output = %q, want a complaint about --type alone", output)
	}
}
