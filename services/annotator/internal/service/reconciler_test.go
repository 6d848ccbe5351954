package service

import (
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/reconcile/reconciletest"
)

// Whatever needs an API server is tested against a real one, in sandbox/e2e/annotator.

// startOffline runs the annotator and fails the test on any request.
func startOffline(t *testing.T) *reconciletest.Kit {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request: %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(server.Close)
	return reconciletest.Start(t, New(), reconciletest.Options{RESTConfig: &rest.Config{Host: server.URL}})
}

func TestUnknownAndAbsentNodesCauseNoRequest(t *testing.T) {
	kit := startOffline(t)
	unannotated := func(name string) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid"},
			Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "203.0.113.1"}}},
		}
	}
	kit.Hide("nodes", unannotated("hidden"))
	kit.Delete("nodes", unannotated("deleted"))
	if failures := kit.Settle(); len(failures) > 0 {
		t.Error(failures)
	}
}
