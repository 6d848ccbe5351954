package reconciletest_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/reconcile/reconciletest"
)

// mirror copies one field of each ConfigMap into a map.
type mirror struct {
	field  string
	values sync.Map
}

func (m *mirror) setup(_ context.Context, runtime *reconcile.Runtime) (reconcile.Reconciler, error) {
	configMaps := reconcile.Watch[corev1.ConfigMap](runtime, "configmaps")
	runtime.Sweep(reconcile.Sweep{List: func(context.Context) (keys []reconcile.Key, _ error) {
		for key := range m.values.Range {
			keys = append(keys, key.(reconcile.Key))
		}
		return keys, nil
	}})
	return reconcile.Func(func(_ context.Context, key reconcile.Key) error {
		switch object, _ := configMaps.Get(key); {
		case object.State == reconcile.Absent:
			m.values.Delete(key)
		case object.State == reconcile.Present && object.Value.Data[m.field] == "":
			return reconcile.Permanent(errors.New("empty"))
		case object.State == reconcile.Present:
			m.values.Store(key, object.Value.Data[m.field])
		}
		return nil
	}), nil
}

func TestKitPlaysTheWatcher(t *testing.T) {
	var m mirror
	kit := reconciletest.Start(t, reconcile.Service{
		Name: "mirror", Setup: m.setup, Flags: func(flags *pflag.FlagSet) { flags.StringVar(&m.field, "field", "", "") },
	}, reconciletest.Options{Args: []string{"--field=colour"}})
	configMap := func(name, colour string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Data: map[string]string{"colour": colour}}
	}
	key := func(name string) reconcile.Key {
		return reconcile.Key{Resource: "configmaps", Namespace: "ns", Name: name}
	}
	expect := func(name, want string) {
		t.Helper()
		if got, _ := m.values.Load(key(name)); fmt.Sprint(got) != want {
			t.Errorf("%s is %v, want %s", name, got, want)
		}
	}

	kit.Apply("configmaps", configMap("a", "red"))
	kit.Apply("configmaps", configMap("b", "blue"))
	kit.Apply("configmaps", configMap("c", ""))
	if failures := kit.Settle(); len(failures) != 1 || failures[key("c")] == nil {
		t.Errorf("failures are %v", map[reconcile.Key]error(failures))
	}
	expect("a", "red")

	m.values.Store(key("orphan"), "grey")
	kit.Delete("configmaps", configMap("a", "red"))
	kit.Hide("configmaps", configMap("b", "blue"))
	kit.Settle()
	expect("a", "<nil>")
	expect("orphan", "grey")
	kit.Sweep()
	expect("orphan", "<nil>")
	expect("b", "blue")
}
