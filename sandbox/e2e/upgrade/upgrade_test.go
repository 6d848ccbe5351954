package upgrade_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const (
	addresses = `kubectl get service/web ingress/web -o 'jsonpath={range .items[*]}{.status.loadBalancer.ingress[*].ip} {end}'`
	machines  = `kubectl get machines -o 'jsonpath={range .items[*]}{.status.phase} {.spec.providerID} {.status.nodeRef.name};{end}'`
	history   = `switchyard history cm/prices | grep '^[-+=]'`
)

func TestUpgradeLosesNothing(t *testing.T) {
	old, next := releases(t)
	in := startInstall(t, old)
	in.do(old, "kubectl create configmap prices --from-literal=tea=3; kubectl create configmap doomed; kubectl create configmap counter; kubectl create deployment idle --image=none --replicas=0")
	in.await(old, "git -C $ARCHIVE show HEAD:default/configmaps/prices.yaml", `tea: "3"`)
	in.do(old, `kubectl patch configmap prices -p '{"data": {"tea": "4"}}'`)
	in.await(old, "git -C $ARCHIVE show HEAD:default/configmaps/prices.yaml", `tea: "4"`)
	in.await(old, "git -C $ARCHIVE show HEAD:default/deployments.apps/idle.yaml", "kind: Deployment")
	in.await(old, addresses+" | wc -w", "2")
	in.await(old, machines+" | grep -o Running | wc -l", "3")
	in.await(old, "switchyard explain cm/doomed --service greeter", "synced")

	// Only its cursor and the tombstone can tell the greeter of this delete, and only the lease table of its pause.
	in.do(old, "switchyard pause greeter --reason before; kubectl delete configmap doomed")
	kept := map[string]string{}
	for _, script := range []string{addresses, machines, history, "cd credentials; cksum nats-ca/tls.crt operator/password watcher/password a*/password"} {
		kept[script] = in.do(old, script)
	}
	commit, calicoNode := in.do(old, "git -C $ARCHIVE rev-parse HEAD"), in.calicoNode("worker-1")
	stopChanging := in.keepChanging()

	// These are the changelog's steps, for a broker of one's own.
	in.applyCRDs(next)
	in.roll(next, "watcher", "--grant=greeter=configmaps")
	in.renewAccounts(next)
	in.await(next, "switchyard status", "versions are mixed")
	for _, program := range services {
		if program == "greeter" { // One that was built with the release goes on, too.
			in.await(next, "switchyard status greeter", "ago: before")
			in.do(next, "switchyard resume greeter")
			in.awaitGreeting("Goodbye", "default/doomed")
		}
		in.roll(next, program)
	}
	last := stopChanging()

	in.await(next, "switchyard status --check", "")
	in.await(next, "git -C $ARCHIVE show HEAD:default/configmaps/counter.yaml", fmt.Sprintf(`greeting: "%d"`, last))
	in.awaitGreeting("Hello", fmt.Sprintf(`"greeting":"%d"`, last))
	in.await(next, "kubectl get node worker-2 -o jsonpath={.metadata.annotations}", fmt.Sprintf(`public-ip-overwrite":%q`, addressOf(last)))
	Eventually(t, func() error {
		answer, err := in.Avi.Route(avisim.Query{Address: strings.Fields(kept[addresses])[0], Port: 80})
		return errors.Join(err, Equal("the servers", fmt.Sprint(answer.Servers), "["+addressOf(last)+":8080]"))
	})
	for script, before := range kept {
		Must(t, Equal(script, in.do(next, script), before))
	}
	Must(t, Equal("VMs that were ever made", len(in.GCE.Created()), 3))
	Must(t, Equal("the Calico Node's first revision", in.calicoNode("worker-1"), calicoNode))
	Must(t, Equal("forbidden requests", fmt.Sprint(in.Avi.Violations(), in.GCE.Violations()), "[] []"))
	in.do(next, "git -C $ARCHIVE merge-base --is-ancestor "+commit+" HEAD")
	in.await(next, "archiver log cm/prices -n default --git-url $ARCHIVE", `"3" -> "4"`)

	// The release's manual shows these.
	for _, script := range []string{
		"switchyard status annotator -o json", "switchyard explain node/worker-1", "switchyard stuck", "switchyard retry avi-sync", "switchyard retry avi-sync ing/web -n default",
		"switchyard resync avi-sync", "switchyard resync watcher", "switchyard replay avi-sync --since 2h", `switchyard pause avi-sync --reason "controller upgrade"`, "switchyard resume avi-sync",
		"archiver --standalone --dump-only", "archiver restore --git-url $ARCHIVE --dry-run",
		"archiver restore --git-url $ARCHIVE --commit " + commit + " --namespace default --kind cm,deploy",
	} {
		in.do(next, script)
	}
	in.await(next, "switchyard status --check", "")
}

func addressOf(change int) string { return fmt.Sprint("198.51.100.", 10+change%200) }

// keepChanging gives the services work until stop, which returns the number of the last change.
func (in *install) keepChanging() (stop func() int) {
	client := kubernetes.NewForConfigOrDie(in.Cluster.RESTConfig())
	ctx, cancel := context.WithCancel(in.t.Context())
	var changing sync.WaitGroup
	last := 0
	changing.Go(func() {
		for last == 0 || backoff.Sleep(ctx, 200*time.Millisecond) {
			last++
			whole, options := context.WithoutCancel(ctx), metav1.PatchOptions{}
			_, counterErr := client.CoreV1().ConfigMaps("default").Patch(whole, "counter", types.MergePatchType, fmt.Appendf(nil, `{"data": {"greeting": "%d"}}`, last), options)
			_, nodeErr := client.CoreV1().Nodes().Patch(whole, "worker-2", types.MergePatchType, fmt.Appendf(nil, `{"status": {"addresses": [{"type": "ExternalIP", "address": %q}]}}`, addressOf(last)), options, "status")
			_, sliceErr := client.DiscoveryV1().EndpointSlices("default").Patch(whole, "web-1", types.MergePatchType, fmt.Appendf(nil, `{"endpoints": [{"addresses": [%q]}]}`, addressOf(last)), options)
			if err := errors.Join(counterErr, nodeErr, sliceErr); err != nil {
				in.t.Error(err)
			}
		}
	})
	in.t.Cleanup(changing.Wait)
	return func() int {
		cancel()
		changing.Wait()
		return last
	}
}

func (in *install) awaitGreeting(word, text string) {
	in.t.Helper()
	Eventually(in.t, func() error {
		for line := range strings.Lines(in.replicas["greeter"].Log()) {
			if strings.Contains(line, word) && strings.Contains(line, text) {
				return nil
			}
		}
		return fmt.Errorf("the greeter has not said %s of %s", word, text)
	})
}

// calicoNode returns the revision of etcd at which it was made.
func (in *install) calicoNode(name string) (revision int64) {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{in.CalicoEtcd.URL()}})
	Must(in.t, err)
	defer func() { _ = etcd.Close() }()
	Eventually(in.t, func() error {
		found, err := etcd.Get(in.t.Context(), "/calico/resources/v3/projectcalico.org/nodes/"+name)
		if err != nil || found.Count == 0 {
			return fmt.Errorf("there is no Calico Node %s: %w", name, err)
		}
		revision = found.Kvs[0].CreateRevision
		return nil
	})
	return revision
}
