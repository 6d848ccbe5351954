package watcher

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

var configMaps = apiResource{name: "configmaps", version: "v1", kind: "ConfigMap", namespaced: true, statusSubresource: true}

// pages serves a list of count objects of a size, and notes each request's limit.
type pages struct {
	count, size int
	// fault may answer in its place.
	fault func(w http.ResponseWriter, from, limit int) bool

	mu     sync.Mutex
	limits []int
}

func (p *pages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	from, _ := strconv.Atoi(r.FormValue("continue"))
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	p.mu.Lock()
	p.limits = append(p.limits, limit)
	p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if p.fault != nil && p.fault(w, from, limit) {
		return
	}
	to, next := p.count, ""
	if limit > 0 && from+limit < p.count {
		to, next = from+limit, strconv.Itoa(from+limit)
	}
	_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ConfigMapList","metadata":{"resourceVersion":"7","continue":%q},"items":[`, next)
	var data strings.Builder
	for i := range p.size / 100 {
		fmt.Fprintf(&data, `,"%04d":"%090d"`, i, 0)
	}
	for i := from; i < to; i++ {
		_, _ = fmt.Fprintf(w, `%s{"metadata":{"name":"n%d","namespace":"ns"},"data":{"a":"b"%s}}`, ","[:min(i-from, 1)], i, &data)
	}
	_, _ = fmt.Fprint(w, "]}")
}

func (p *pages) start(t testing.TB) (*client, *rest.Config) {
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL, QPS: -1}
	c, err := newClient(config)
	if err != nil {
		t.Fatal(err)
	}
	return c, config
}

func TestListEndsAndItsPagesAdapt(t *testing.T) {
	for name, c := range map[string]struct {
		pages *pages
		want  []int
	}{
		"small objects": {&pages{count: 1100}, []int{500, 500, 500}},
		"large objects": {&pages{count: 700, size: 100_000}, []int{500, 167, 167}},
		"every token expires": {&pages{count: 1100, fault: func(w http.ResponseWriter, from, _ int) bool {
			if from > 0 {
				w.WriteHeader(http.StatusGone)
				_, _ = fmt.Fprint(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}`)
			}
			return from > 0
		}}, []int{500, 500, 0}},
		"large pages are cut short": {&pages{count: 150, fault: func(w http.ResponseWriter, _, limit int) bool {
			if limit > 200 {
				_, _ = fmt.Fprint(w, `{"items":[{"metadata":{"name":"n0"}},{"meta`)
			}
			return limit > 200
		}}, []int{500, 125, 250, 62}},
	} {
		t.Run(name, func(t *testing.T) {
			client, _ := c.pages.start(t)
			seen := map[string]bool{}
			version, err := client.list(t.Context(), query{resource: configMaps}, func(raw []byte) error {
				id, err := identify(raw)
				seen[id.Name] = true
				return err
			})
			if err != nil || version != "7" || len(seen) != c.pages.count || !slices.Equal(c.pages.limits, c.want) {
				t.Errorf("got %d objects at %q in pages of %v, and %v", len(seen), version, c.pages.limits, err)
			}
		})
	}
}

// BenchmarkList has both sides make a body and a digest of each object. The reflector lists with this pager.
func BenchmarkList(b *testing.B) {
	c, config := (&pages{count: 20_000, size: 2000}).start(b)
	reportHeld := func(b *testing.B) {
		var stats runtime.MemStats
		b.StopTimer()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		b.ReportMetric(float64(stats.HeapAlloc>>20), "MiB-held")
		b.StartTimer()
	}
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			digests := map[string]digest{}
			_, err := c.list(b.Context(), query{resource: configMaps}, func(raw []byte) error {
				v, err := configMaps.clean(raw)
				e, sum := v.Event, v.digest
				digests[e.Key.Name] = sum
				return err
			})
			if reportHeld(b); err != nil || len(digests) == 0 {
				b.Fatal(err)
			}
		}
	})
	b.Run("pager", func(b *testing.B) {
		resource := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"})
		for b.Loop() {
			digests := map[string][sha256.Size]byte{}
			list, _, err := pager.New(func(ctx context.Context, options metav1.ListOptions) (kuberuntime.Object, error) {
				return resource.List(ctx, options)
			}).ListWithAlloc(b.Context(), metav1.ListOptions{})
			if reportHeld(b); err != nil {
				b.Fatal(err)
			}
			_ = meta.EachListItem(list, func(item kuberuntime.Object) error {
				object := item.(*unstructured.Unstructured)
				body, err := json.Marshal(object.Object)
				digests[object.GetName()] = sha256.Sum256(body)
				return err
			})
		}
	})
}
