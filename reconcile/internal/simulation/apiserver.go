package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

// pageSize makes every list take several requests. A server may return fewer than the limit.
const pageSize = 3

var (
	kindOf = map[event.Resource]string{configMaps: "ConfigMap", services: "Service", endpoints: "Endpoints", widgets: "Widget", crds: "CustomResourceDefinition"}
	paths  = map[string]event.Resource{
		"/api/v1/configmaps": configMaps, "/api/v1/services": services, "/api/v1/endpoints": endpoints,
		"/apis/example.com/v1/widgets": widgets, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions": crds,
	}
)

// trouble is what is wrong with the API server. The zero value is nothing.
type trouble struct {
	down, silent bool
	// other puts another cluster, an empty one, behind the address.
	other bool
	// Requests under the path get the status.
	path   string
	status int
}

// apiServer serves a cluster's discovery, lists and watches. It panics at any other request.
type apiServer struct {
	*world
	trouble notify.Value[trouble]
	// met counts the requests and watches that met trouble, and expired those that met a compaction.
	met, expired int
	watches      []*io.PipeWriter
	// lists holds the rest of each list that is being paged.
	lists []page
}

type page struct {
	objects  []object
	revision int
}

// endWatches ends them cleanly for nil, and otherwise as a lost connection does.
func (a *apiServer) endWatches(cause error) {
	for _, open := range a.watches {
		a.met++
		_ = open.CloseWithError(cause)
	}
	a.watches = nil
}

func (a *apiServer) awaitVoice(ctx context.Context) (trouble, error) {
	if a.trouble.Load().silent {
		a.met++
	}
	return a.trouble.Await(ctx, func(t trouble) bool { return !t.silent })
}

func (a *apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	backoff.Sleep(request.Context(), a.upTo(5*usualLatency))
	defer backoff.Sleep(request.Context(), a.upTo(5*usualLatency))
	now, err := a.awaitVoice(request.Context())
	at := request.URL.Path
	resource, lists := paths[at]
	switch {
	case err != nil || request.Context().Err() != nil:
		return nil, request.Context().Err()
	case now.down:
		a.met++
		return nil, syscall.ECONNREFUSED
	case now.status != 0 && strings.HasPrefix(at, now.path):
		a.met++
		return refuse(now.status), nil
	case at == "/api/v1/namespaces/kube-system":
		return answer(http.StatusOK, fmt.Appendf(nil, `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":{"uid":"other-%t"}}`, now.other)), nil
	case strings.HasPrefix(at, "/apis/example.com") && !a.cluster.has(widgetCRD):
		return refuse(http.StatusNotFound), nil
	case !lists:
		return a.discovery(at), nil
	}
	query := request.URL.Query()
	selector := fields.ParseSelectorOrDie(query.Get("fieldSelector"))
	selects := func(o object) bool {
		return !now.other && o.key.Resource == resource && selector.Matches(fields.Set{"metadata.namespace": o.key.Namespace, "metadata.name": o.key.Name})
	}
	if query.Get("watch") == "true" {
		return a.watch(request.Context(), number(query.Get("resourceVersion")), time.Duration(number(query.Get("timeoutSeconds")))*time.Second, selects), nil
	}
	rest := page{slices.DeleteFunc(a.cluster.list(resource), func(o object) bool { return !selects(o) }), len(a.cluster.log)}
	if query.Has("continue") {
		if rest = a.lists[number(query.Get("continue"))]; rest.revision < a.cluster.compacted || rest.revision > len(a.cluster.log) {
			a.expired++
			return refuse(http.StatusGone), nil
		}
	}
	return a.list(rest, query.Has("limit")), nil
}

func (a *apiServer) discovery(at string) *http.Response {
	listOf := func(version string, resources ...event.Resource) []byte {
		list := metav1.APIResourceList{GroupVersion: version}
		for _, resource := range resources {
			_, plural := resource.Split()
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: plural, Kind: kindOf[resource], Namespaced: true, Verbs: []string{"list", "watch"}})
		}
		return encode(list)
	}
	switch at {
	case "/api":
		return answer(http.StatusOK, encode(metav1.APIVersions{Versions: []string{"v1"}}))
	case "/api/v1":
		return answer(http.StatusOK, listOf("v1", configMaps, services, endpoints))
	case "/apis/example.com/v1":
		return answer(http.StatusOK, listOf("example.com/v1", widgets))
	case "/apis":
		var list metav1.APIGroupList
		if version := (metav1.GroupVersionForDiscovery{GroupVersion: "example.com/v1", Version: "v1"}); a.cluster.has(widgetCRD) {
			list.Groups = []metav1.APIGroup{{Name: "example.com", Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version}}
		}
		return answer(http.StatusOK, encode(list))
	}
	panic("the API server was asked for " + at)
}

func (a *apiServer) list(rest page, paged bool) *http.Response {
	token, items := "", []json.RawMessage{}
	if paged && len(rest.objects) > pageSize {
		token, a.lists = strconv.Itoa(len(a.lists)), append(a.lists, page{rest.objects[pageSize:], rest.revision})
		rest.objects = rest.objects[:pageSize]
	}
	for _, o := range rest.objects {
		items = append(items, o.encode())
	}
	return answer(http.StatusOK, fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%d","continue":%q},"items":%s}`, rest.revision, token, encode(items)))
}

// watch waits in silence for a revision that is yet to come, as the real one does.
func (a *apiServer) watch(ctx context.Context, after int, lasting time.Duration, selects func(object) bool) *http.Response {
	body, out := io.Pipe()
	a.watches = append(a.watches, out)
	send := func(kind watch.EventType, object []byte) error {
		_, err := fmt.Fprintf(out, `{"type":%q,"object":%s}`, kind, object)
		return err
	}
	context.AfterFunc(ctx, func() { _ = out.CloseWithError(ctx.Err()) })
	go func() {
		ctx, cancel := context.WithTimeout(ctx, lasting)
		defer cancel()
		var err error
		if after < a.cluster.compacted {
			a.expired++
			_, err = send(watch.Error, status(http.StatusGone)), io.EOF
		}
		for ; err == nil; after++ {
			if _, err = a.cluster.changed.Await(ctx, func(struct{}) bool { return len(a.cluster.log) > after }); err != nil {
				break
			}
			switch next := a.cluster.log[after]; {
			case !selects(next.object):
			case backoff.Sleep(ctx, a.upTo(5*usualLatency)):
				if _, err = a.awaitVoice(ctx); err == nil {
					err = send(next.kind(), next.encode())
				}
			default:
				err = ctx.Err()
			}
		}
		a.watches = slices.DeleteFunc(a.watches, func(open *io.PipeWriter) bool { return open == out })
		_ = out.Close()
	}()
	response := answer(http.StatusOK, nil)
	response.Body = body
	return response
}

func (c change) kind() watch.EventType {
	switch {
	case c.deleted:
		return watch.Deleted
	case c.created:
		return watch.Added
	}
	return watch.Modified
}

func (o object) encode() []byte {
	group, _ := o.key.Resource.Split()
	return fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"namespace":%q,"name":%q,"uid":"uid-%d","resourceVersion":"%d"},"version":%d}`,
		path.Join(group, "v1"), kindOf[o.key.Resource], o.key.Namespace, o.key.Name, o.uid, o.revision, o.version)
}

func status(code int) []byte {
	reason := map[int]metav1.StatusReason{http.StatusGone: metav1.StatusReasonExpired}[code]
	return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":%q}`, code, reason, http.StatusText(code))
}

func refuse(code int) *http.Response { return answer(code, status(code)) }

func answer(code int, body []byte) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}
}

func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	must(err)
	return data
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	must(err)
	return n
}
