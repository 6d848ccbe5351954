package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
)

// IsGone reports whether the API server said that there is no such object. A
// bare 404, as from a proxy in front of it, does not say that.
func IsGone(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// Fetch sends a request, and decodes its answer into a type that needs no scheme. It returns nil with any error.
func Fetch[T any](ctx context.Context, request *rest.Request) (*T, error) {
	result := request.SetHeader("Accept", "application/json").Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw() // Its error is the same.
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, err
	}
	return value, nil
}

// NewRecorder records Events in the background. In a dry run it drops them.
func NewRecorder(client corev1client.EventsGetter, component string, dryRun bool) record.EventRecorder {
	broadcaster := record.NewBroadcaster()
	if !dryRun {
		broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: client.Events("")})
	}
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: component})
}
