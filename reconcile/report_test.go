package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/reconcile/reconciletest"
)

// teller says what its ConfigMaps tell it to.
func teller(_ context.Context, runtime *reconcile.Runtime) (reconcile.Reconciler, error) {
	configMaps := reconcile.Watch[corev1.ConfigMap](runtime, "configmaps")
	return reconcile.Func(func(ctx context.Context, key reconcile.Key) error {
		object, err := configMaps.Get(key)
		if err != nil || object.State != reconcile.Present {
			return err
		}
		for i, word := range strings.Fields(object.Value.Data["say"]) {
			switch line := fmt.Sprint(word, i); word {
			case "synced":
				reconcile.Synced(ctx, line)
			case "ignored":
				reconcile.Ignored(ctx, line)
			case "partial":
				reconcile.Partial(ctx, line)
			case "other":
				reconcile.Partial(reconcile.About(ctx, reconcile.Key{Resource: key.Resource, Name: "other"}), line)
			case "fail":
				return reconcile.Permanent(errors.New(line))
			}
		}
		return nil
	}), nil
}

func TestSyncedMeansOnlySynced(t *testing.T) {
	kit := reconciletest.Start(t, reconcile.Service{Name: "teller", Setup: teller}, reconciletest.Options{})
	for _, step := range []struct{ say, want string }{
		{"synced", "synced [synced0]"},
		{"ignored", "ignored [ignored0]"},
		{"", "synced []"},
		{"synced partial", "partly served [synced0 partial1]"},
		{"synced ignored", "partly served [synced0 ignored1]"},
		{"synced other", "synced [synced0]"},
		{strings.Repeat("synced ", 50) + "partial", "partly served [partial50 synced0 "},
		{"synced fail", "stuck []"},
	} {
		kit.Apply("configmaps", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}, Data: map[string]string{"say": step.say}})
		kit.Settle()
		result, lines := kit.Explain(reconcile.Key{Resource: "configmaps", Namespace: "ns", Name: "a"})
		if got := fmt.Sprint(result, " ", lines); !strings.HasPrefix(got, step.want) || len(lines) > 21 {
			t.Errorf("after %q: got %s, want %s", step.say, got, step.want)
		}
	}
}
