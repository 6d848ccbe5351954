// Package manual_test runs the walk-throughs and the runbooks. That of AKO is with avi-sync's tests.
package manual_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/transcript"
)

const runbooks = "docs/runbooks.md"

func TestWalkThroughs(t *testing.T) {
	for _, page := range []string{"back-up-a-cluster", "add-workers", "write-a-service"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			sandbox, err := infra.Start(t.Context(), infra.Options{Dir: t.TempDir()})
			Must(t, err)
			t.Cleanup(sandbox.Stop)
			transcript.Follow(t, "docs/"+page+".md", "", sandbox.Env())
		})
	}
}

func TestWalkThroughShowsTheExampleAsItIs(t *testing.T) {
	page, pageErr := os.ReadFile("../../../docs/write-a-service.md")
	source, sourceErr := os.ReadFile("../../../examples/greeter/main.go")
	Must(t, errors.Join(pageErr, sourceErr))
	_, code, _ := strings.Cut(string(source), "\n)\n\n")
	Must(t, Equal("the page has the code", strings.Contains(string(page), "```go\n"+code+"```"), true))
}

func putShop(cluster *Cluster, names ...string) {
	cluster.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	for _, name := range names {
		cluster.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: %s}, data: {a: b}}", name))
	}
}

func TestHeldDeletes(t *testing.T) {
	t.Parallel()
	bed, names := New(t, 1), []string{"menu", "prices", "stock", "texts"}
	putShop(bed.Cluster, names...)
	watcher := bed.Start("watcher", "--resources=configmaps")
	bed.Broker.AwaitSynced(watcher)
	watcher.Terminate()
	for _, name := range names {
		bed.Cluster.Delete("configmaps.v1.", "shop", name)
	}
	bed.Start("watcher", "--resources=configmaps")
	transcript.Follow(t, runbooks, "Held deletes", bed.Broker.Env(access.Operator))
}

func TestLostBroker(t *testing.T) {
	t.Parallel()
	bed := New(t, 1)
	bed.Start("watcher", "--resources=nodes")
	bed.Start("annotator").AwaitValue(16, "switchyard_partitions_owned")
	Must(t, bed.Broker.Wipe(t.Context()))
	transcript.Follow(t, runbooks, "A lost broker", bed.Broker.Env(access.Operator))
}

func TestLostCluster(t *testing.T) {
	t.Parallel()
	remote, lost := gittest.NewRemote(t), StartCluster(t, infra.ClusterOptions{})
	putShop(lost, "menu", "prices")
	lost.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: switchyard}}")
	dump := func(cluster *Cluster, args ...string) int {
		return Run(t, "archiver", []string{"KUBECONFIG=" + cluster.Kubeconfig}, append(args, "--standalone", "--dump-only", "--git-url="+remote, "--local-dir="+t.TempDir())...).AwaitExit()
	}
	Must(t, Equal("the dump's exit code", dump(lost), 0))
	lost.Stop()

	fresh := StartCluster(t, infra.ClusterOptions{})
	transcript.Follow(t, runbooks, "A lost cluster", []string{"KUBECONFIG=" + fresh.Kubeconfig, "SWITCHYARD_GIT_URL=" + remote})
	system, err := fresh.Client.CoreV1().Namespaces().Get(t.Context(), "kube-system", metav1.GetOptions{})
	Must(t, err)
	Must(t, Equal("the exit code after the adoption", dump(fresh, "--adopt-cluster="+string(system.UID)), 0))
	Must(t, Equal("the archive goes on", gittest.Run(t, remote, "ls-tree", "-r", "--name-only", "HEAD", "shop"), "shop/configmaps/menu.yaml\nshop/configmaps/prices.yaml"))
}
