package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/reconcile/reconciletest"
)

func TestOnlyTheBrokenConfigMapFails(t *testing.T) {
	kit := reconciletest.Start(t, service, reconciletest.Options{})
	var broken unstructured.Unstructured
	if err := broken.UnmarshalJSON([]byte(`{"kind":"ConfigMap","metadata":{"name":"broken"},"data":7}`)); err != nil {
		t.Fatal(err)
	}
	kit.Apply("configmaps", &broken)
	kit.Apply("configmaps", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "fine"}})
	kit.Delete("configmaps", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "gone"}})

	if failures := kit.Settle(); len(failures) != 1 || failures[reconcile.Key{Resource: "configmaps", Name: "broken"}] == nil {
		t.Errorf("got %v", failures)
	}
}
