package drain

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

func TestOnlyTheAPIServerCanSayThatAPodIsGone(t *testing.T) {
	for name, answer := range map[string]struct {
		contentType, body string
		gone              bool
	}{
		"the API server": {"application/json", `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404}`, true},
		"a proxy":        {"text/plain", "no such backend", false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", answer.contentType)
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, answer.body)
		}))
		t.Cleanup(server.Close)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
		if why := evict(t.Context(), corev1client.NewForConfigOrDie(&rest.Config{Host: server.URL}), pod, false); (why == "") != answer.gone {
			t.Errorf("after a 404 from %s, the reason to wait is %q", name, why)
		}
	}
}
