// Greeter is a whole Switchyard service: it logs each ConfigMap's greeting.
package main

import (
	"context"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
)

var service = reconcile.Service{Name: "greeter", Summary: "Logs the greeting of each ConfigMap.", Setup: setup}

func main() { reconcile.Main(service) }

func setup(_ context.Context, runtime *reconcile.Runtime) (reconcile.Reconciler, error) {
	configMaps := reconcile.Watch[corev1.ConfigMap](runtime, "configmaps")
	return reconcile.Func(func(ctx context.Context, key reconcile.Key) error {
		configMap, err := configMaps.Get(key)
		switch configMap.State {
		case reconcile.Present:
			reconcile.Logger(ctx).Info("Hello", zap.String("greeting", configMap.Value.Data["greeting"]))
		case reconcile.Absent:
			reconcile.Logger(ctx).Info("Goodbye")
		case reconcile.Unknown: // It may well exist, so say nothing.
		}
		return err
	}), nil
}
