package archiver

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

func TestBadFilesAreNamedAndTheRestIsRestored(t *testing.T) {
	t.Parallel()
	cluster, dir := StartCluster(t, infra.ClusterOptions{}), t.TempDir()
	object := func(name, rest string) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},%s}`, name, rest)
	}
	for name, content := range map[string]string{
		"good.json":    object("good", `"data":{}`),
		"numbers.json": object("numbers", `"data":[`+strings.Repeat("1,", 10_000_000)+"1]"),
		"long.json":    object("long", `"data":{"a":"`+strings.Repeat("x", 4<<20)+`"}`),
		"huge.json":    "",
		"escape.yaml":  `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "a\e[2J\u009b"}}`,
	} {
		gittest.WriteFile(t, filepath.Join(dir, name), content)
	}
	Must(t, os.Truncate(filepath.Join(dir, "huge.json"), 65<<20))
	gittest.Run(t, dir, "init")
	gittest.CommitAt(t, dir, "2026-03-01T00:00:00Z", "Add")
	Must(t, os.Truncate(filepath.Join(dir, "huge.json"), 3<<30))

	restore := tool(t, cluster, "restore", dir)
	refusals := []string{"numbers.json: a document has more than", "huge.json: the file has more than 64 MiB", "default/long: it has more than the 3 MiB", " 3 failed"}
	out := restore(1, "--dry-run --commit HEAD", append(refusals, "+++ archive: role", "does not say which cluster")...)
	Must(t, os.RemoveAll(filepath.Join(dir, ".git")))
	out += restore(1, "", append(refusals, "created   configmap default/good")...)
	if strings.ContainsFunc(out, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
		t.Errorf("the output has control characters: %q", out)
	}
}

func TestLogDoesNotTakeABadEditForADelete(t *testing.T) {
	t.Parallel()
	remote, whole := gittest.NewRemote(t), generated("ConfigMap", "default", "a")
	for _, content := range []string{whole, strings.ReplaceAll(whole, "  ", "\t")} {
		gittest.Commit(t, remote, map[string]string{configMapPath("a"): content})
	}
	run(t, command(t, &Cluster{Cluster: &infra.Cluster{}}, "log", "--git-url", remote), 0, "unreadable configmap default/a")
}

func TestClaimOnTheDiskOfAMissingNodeFails(t *testing.T) {
	t.Parallel()
	cluster, dir := StartCluster(t, infra.ClusterOptions{}), t.TempDir()
	gittest.WriteFile(t, filepath.Join(dir, "disk.yaml"), `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {
  accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /disk}, claimRef: {namespace: default, name: data},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [old]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default}, spec: {
  accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: disk}}`)
	restore := tool(t, cluster, "restore", dir)
	gittest.WriteFile(t, filepath.Join(dir, "other.yaml"), `{apiVersion: v1, kind: Namespace, metadata: {name: other}}`)
	restore(0, "--exclude-namespaces default", "1 created")
	restore(1, "--retry-timeout=0", "its volume disk is on the Node old, which this cluster lacks")
	cluster.Apply(`{apiVersion: v1, kind: Node, metadata: {name: new, labels: {kubernetes.io/hostname: old}}}`)
	restore(0, "", "created   persistentvolumeclaim default/data")
}

func TestObjectBehindAWebhookIsRetriedUntilThatIsUp(t *testing.T) {
	t.Parallel()
	cluster, dir := StartCluster(t, infra.ClusterOptions{}), t.TempDir()
	var refusals atomic.Int64
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review apiextensionsv1.ConversionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || refusals.Add(-1) >= 0 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, ConvertedObjects: review.Request.Objects}
		review.Response.Result.Status = "Success"
		for i, object := range review.Response.ConvertedObjects {
			for _, version := range []string{"x.example.com/v1", "x.example.com/v2"} {
				object.Raw = bytes.Replace(object.Raw, []byte(`"apiVersion":"`+version), []byte(`"apiVersion":"`+review.Request.DesiredAPIVersion), 1)
			}
			review.Response.ConvertedObjects[i] = object
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	defer webhook.Close()
	ca, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}))
	Must(t, err)
	conversion := fmt.Sprintf(`conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s}}}, versions: [`, webhook.URL, ca)
	gittest.WriteFile(t, filepath.Join(dir, "all.yaml"), strings.Replace(newerWidgetCRD, "versions: [", conversion, 1)+
		"\n---\n{apiVersion: x.example.com/v2, kind: Widget, metadata: {name: a}}")

	restore := tool(t, cluster, "restore", dir)
	refusals.Store(1 << 30)
	restore(1, "--retry-timeout 1s", "FAILED    widget.x.example.com default/a", "conversion webhook")
	refusals.Store(12)
	restore(0, "", "waiting   up to 2m0s for 1 objects", "created   widget.x.example.com default/a")
}

func TestRestoreAsksWhenTheArchiveCannotNameAllOfItsOldFiles(t *testing.T) {
	t.Parallel()
	cluster, dir := StartCluster(t, infra.ClusterOptions{}), t.TempDir()
	gittest.WriteFile(t, filepath.Join(dir, "a.yaml"), generated("ConfigMap", "default", "a"))
	gittest.WriteFile(t, filepath.Join(dir, ".switchyard-omissions"), "# Written by the Switchyard archiver\nformat: 1\ntruncated: [Stale]\nomissions: [{reason: Stale, items: [configmaps/default/b]}]\n")
	restore := tool(t, cluster, "restore", dir)
	restore(1, "", "old files cannot be told from current ones")
	restore(0, "--include-stale", "1 created")
}
