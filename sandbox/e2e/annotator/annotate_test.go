package annotator_test

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var manyNodes = flag.Int("nodes", 200, "number of Nodes in the test of a quiet restart")

func TestEachChangeCostsOnePatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	annotator := f.start()
	node := f.createNode("a", nil, second6, "fe80::1", second4)
	annotator.awaitReconciles(node, 1)
	node.wantOverwrites(values{overwrite4: second4, overwrite6: second6})
	f.wantRequests(requests{"patch nodes": 1})

	annotator.after(node, func() { node.setExternal(first4, first6, second4, second6) })
	annotator.after(node, func() { node.annotate("example.com/other", "kept") })
	f.wantRequests(requests{"patch nodes": 1})

	annotator.after(node, func() { node.annotate(overwrite4, "198.51.100.1") })
	node.wantOverwrites(values{overwrite4: second4, overwrite6: second6})
	annotator.after(node, func() { node.setExternal(first4) })
	node.wantOverwrites(values{overwrite4: first4})
	annotator.after(node, func() { node.setExternal() })
	if got := node.get().Annotations; len(got) != 1 || got["example.com/other"] != "kept" {
		t.Errorf("annotations = %v, want only the one that is not ours", got)
	}

	f.wantRequests(requests{"patch nodes": 4})
	annotator.wantMetric(patches, 4, "result=applied")
	if got := annotator.logLines(`"level":"info"`, node.logKey()); got != 4 {
		t.Errorf("%d info lines about the Node, want one for each patch", got)
	}
}

// This test has the cluster to itself, so that its Nodes do not slow the others.
func TestRestartWithRightNodesMakesNoRequest(t *testing.T) {
	f := newFixture(t)
	for i := range *manyNodes {
		f.createNode(strconv.Itoa(i), values{public4: local4}, first4, first6)
	}
	want := requests{"patch nodes": *manyNodes, "create events": *manyNodes}
	first := f.start()
	first.awaitLogLines(*manyNodes, reconciled, f.name+"-")
	eventually(t, func() error {
		if got := f.requests(); got["create events"] < *manyNodes {
			return fmt.Errorf("requests = %v, want %v", got, want)
		}
		return nil
	})
	must(t, first.Stop(t.Context()))
	f.wantRequests(want)

	second := f.start()
	second.awaitLogLines(*manyNodes, reconciled, f.name+"-")
	awaitMetric(t, pendingRestarts, float64(*manyNodes), second)
	must(t, second.Stop(t.Context()))
	f.wantRequests(want)
}

func TestHandSetValueIsNeverRemoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	handSet := values{overwrite4: first4, overwrite6: first6}
	node := f.createNode("a", handSet, first4)
	annotator := f.start()
	annotator.awaitReconciles(node, 1)
	annotator.after(node, func() { node.setExternal() })
	node.wantOverwrites(handSet)
	f.wantRequests(requests{})
}

func TestUnmanagedNodeIsLeftAloneUntilItComesBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	annotator := f.start()
	for _, test := range []struct {
		name, key string
		set       func(n *node, key, value string)
	}{
		{"annotation", optOutKey, (*node).annotate},
		{"label", optOutKey, (*node).label},
		{"selector", excludedLabel, (*node).label},
	} {
		node := f.createNode(test.name, nil, first4, first6)
		annotator.awaitReconciles(node, 1)
		annotator.after(node, func() { test.set(node, test.key, "true") })
		annotator.after(node, func() { node.annotate(overwrite4, second4) })
		annotator.after(node, func() { node.setExternal(first4) })
		node.wantOverwrites(values{overwrite4: second4, overwrite6: first6})

		annotator.after(node, func() { test.set(node, test.key, "false") })
		node.wantOverwrites(values{overwrite4: first4})
	}
	f.wantRequests(requests{"patch nodes": 6})
}

func TestNewPrefixCleansUpTheOld(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	node := f.createNode("a", nil, first4, first6)
	old := f.start()
	old.awaitReconciles(node, 1)
	old.Kill()

	f.start("--annotation-prefix", "example.com/net").awaitReconciles(node, 1)
	node.wantOverwrites(values{"example.com/net-public-ip-overwrite": first4, "example.com/net-public-ipv6-overwrite": first6})
	f.wantRequests(requests{"patch nodes": 2})
}

func TestDamagedMarkIsReplacedByOneThatNamesTheCluster(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// The patch has to quote these characters exactly as the server does.
	node := f.createNode("a", values{markKey: "{\"<&>\\\u2028\u00e9\x01\b\n"}, first4)
	f.start().awaitReconciles(node, 1)

	system, err := admin.CoreV1().Namespaces().Get(t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
	must(t, err)
	want := fmt.Sprintf(`{"version":1,"cluster":%q,"wrote":{%q:%q},"blind":true}`, system.UID, overwrite4, first4)
	if got := node.get().Annotations[markKey]; got != want {
		t.Errorf("mark = %s, want %s", got, want)
	}
	f.wantRequests(requests{"patch nodes": 1})
}

func TestAlienMarkIsStuckUntilTheNodeIsAdopted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	nodes := []*node{
		f.createNode("foreign", values{markKey: `{"version":1,"cluster":"another"}`}, first4),
		f.createNode("newer", values{markKey: `{"version":2}`}, first4),
	}
	annotator := f.start()
	awaitMetric(t, "switchyard_stuck_keys", 2, annotator)
	f.wantRequests(requests{})

	for _, node := range nodes {
		node.update(func(object *corev1.Node) { delete(object.Annotations, markKey) })
		node.awaitOverwrites(values{overwrite4: first4})
	}
	awaitMetric(t, "switchyard_stuck_keys", 0, annotator)
}

func TestDryRunLogsAndWritesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "get nodes", "patch nodes", "create events")
	node := f.createNode("a", values{public4: local4}, first4)
	annotator := f.start("--dry-run")
	annotator.awaitLog("Would annotate", node.logKey(), `"`+overwrite4+`":"`+first4+`"`, "Restart flanneld")
	annotator.awaitReconciles(node, 1)
	must(t, annotator.Stop(t.Context()))

	f.wantRequests(requests{})
	if log := annotator.Log(); strings.Contains(log, "must not write") {
		t.Errorf("only the library stopped a write:\n%s", log)
	}
}
