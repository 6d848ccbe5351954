package stack

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/checkout"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
)

func TestCreateSamples(t *testing.T) {
	cluster, err := infra.StartCluster(t.Context(), infra.ClusterOptions{Dir: t.TempDir(), CRDs: true})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Stop()
	core := kubernetes.NewForConfigOrDie(cluster.RESTConfig()).CoreV1()
	createFrom := func(t *testing.T, yaml string) (int, error) {
		path := filepath.Join(t.TempDir(), "sample.yaml")
		if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
			t.Fatal(err)
		}
		return createSamples(t.Context(), cluster.RESTConfig(), path)
	}

	t.Run("accepts every shipped file", func(t *testing.T) {
		root, err := checkout.Root()
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range services {
			for _, file := range e.samples {
				if count, err := createSamples(t.Context(), cluster.RESTConfig(), filepath.Join(root, "examples", file)); err != nil || count == 0 {
					t.Errorf("%s: created %d objects: %v", file, count, err)
				}
			}
		}
		node, err := core.Nodes().Get(t.Context(), "worker-1", metav1.GetOptions{})
		if err != nil || len(node.Status.Addresses) == 0 {
			t.Errorf("worker-1 has addresses %v: %v", node.Status.Addresses, err)
		}
	})

	t.Run("defaults the namespace and skips empty documents", func(t *testing.T) {
		count, err := createFrom(t, "# comment\n---\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}\n---\n")
		if err != nil || count != 1 {
			t.Fatalf("created %d objects: %v; want 1", count, err)
		}
		if _, err := core.ConfigMaps("default").Get(t.Context(), "plain", metav1.GetOptions{}); err != nil {
			t.Error(err)
		}
	})

	t.Run("names an object with a misspelt field", func(t *testing.T) {
		_, err := createFrom(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, date: {}}")
		if err == nil || !strings.Contains(err.Error(), "ConfigMap typo") {
			t.Errorf("error = %v, want it to name the object", err)
		}
	})
}
