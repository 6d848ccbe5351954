// Package reconciletest runs a [reconcile.Service] in a test, on the real
// engine and an in-memory broker. The test plays the watcher, so no cluster is needed.
package reconciletest

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/streamtest"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/embedded"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/runner"
)

// patience bounds a wait that only a bug makes long.
const patience = time.Minute

// Options adjust a kit. The zero value is usable.
type Options struct {
	// Args are the service's own flags.
	Args []string
	// RESTConfig is what the service's Runtime returns. When left unset, it
	// leads to the kit's own API server: see [Client].
	RESTConfig *rest.Config
	// DryRun is --dry-run.
	DryRun bool
}

// Kit is a running service. Its methods fail the test on any trouble of their own.
type Kit struct {
	t       testing.TB
	replica *runner.Replica
	watcher *streamtest.Watcher
	server  *apiServer
}

// Start runs the service on an empty cluster until the test ends.
func Start(t testing.TB, service reconcile.Service, options Options) *Kit {
	t.Helper()
	proc := app.New(zaptest.NewLogger(t, zaptest.Level(zap.InfoLevel)))
	t.Cleanup(proc.Health.Close)
	server := &apiServer{objects: map[event.Key]*unstructured.Unstructured{}}
	if options.RESTConfig == nil {
		options.RESTConfig = server.config(serviceAgent)
	}
	e, err := setUp(t.Context(), service, options, proc)
	if err != nil {
		t.Fatalf("set up %s: %v", service.Name, err)
	}
	broker, stop, err := embedded.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	kit := &Kit{t: t, replica: e, server: server, watcher: streamtest.NewWatcher(t, broker, embedded.Streams)}
	kit.watcher.Sync(slices.DeleteFunc(e.Service().Resources(), func(r event.Resource) bool { return r == event.AllResources })...)

	conn, err := stream.Connect(broker, service.Name, proc.Log, proc.Health)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { e.Run(t.Context(), conn) })
	t.Cleanup(func() {
		running.Wait()
		conn.Close()
	})
	kit.Settle()
	return kit
}

func setUp(ctx context.Context, service reconcile.Service, options Options, proc app.Process) (*runner.Replica, error) {
	flags := pflag.NewFlagSet(service.Name, pflag.ContinueOnError)
	if service.Flags != nil {
		service.Flags(flags)
	}
	if err := flags.Parse(options.Args); err != nil {
		return nil, err
	}
	e, err := runner.New(runner.Config{
		Process: proc, Service: service.Name, Workers: 4, Timeout: patience, DryRun: options.DryRun,
		ManualSweeps: true, LeaseDuration: patience, Alone: true, SkipClusterCheck: true,
		LoadRESTConfig: func() (*rest.Config, error) { return rest.CopyConfig(options.RESTConfig), nil },
	})
	if err != nil {
		return nil, err
	}
	reconciler, err := service.Setup(ctx, (*reconcile.Runtime)(e))
	if err != nil {
		return nil, err
	}
	return e, e.SetReconciler(reconciler)
}

// Client returns a client, with every permission, of the kit's API server, which the service's
// clients reach too. What is written there reaches the stream at the next [Kit.Settle].
//
// The server keeps UIDs, resourceVersions, generations, finalizers and a status subresource. It
// has no validation, defaults or garbage collector, and takes an apply for a merge patch.
func Client[T any](k *Kit, kind reconcile.Kind[T]) *reconcile.Client[T] {
	k.t.Helper()
	proc := app.New(zap.NewNop())
	k.t.Cleanup(proc.Health.Close)
	var client *reconcile.Client[T]
	_, err := setUp(k.t.Context(), reconcile.Service{Name: "test", Setup: func(_ context.Context, runtime *reconcile.Runtime) (reconcile.Reconciler, error) {
		reconcile.Watch[T](runtime, kind.Resource)
		client = reconcile.NewClient(runtime, kind, ^reconcile.Permissions(0))
		return reconcile.Func(nil), nil
	}}, Options{RESTConfig: k.server.config("test")}, proc)
	if err != nil {
		k.t.Fatal(err)
	}
	return client
}

// Writes returns what the service has changed on the kit's API server since the last
// call, such as "patch nodes/a" or "patch pods/default/b status". It leaves out Events.
func (k *Kit) Writes() []string { return take(k.server, &k.server.writes) }

// Apply announces that the object was created or changed. Like Delete
// and Hide, it tells only the stream, and not the kit's API server.
func (k *Kit) Apply(resource event.Resource, object metav1.Object) {
	k.t.Helper()
	k.publish(resource, event.Upsert, object)
}

// Delete announces that the object was deleted.
func (k *Kit) Delete(resource event.Resource, object metav1.Object) {
	k.t.Helper()
	k.publish(resource, event.Delete, object)
}

// Hide announces that the object left the watcher's scope.
func (k *Kit) Hide(resource event.Resource, object metav1.Object) {
	k.t.Helper()
	k.publish(resource, event.OutOfScope, object)
}

func (k *Kit) publish(resource event.Resource, change event.Change, object metav1.Object) {
	k.t.Helper()
	data, err := json.Marshal(object)
	if err != nil {
		k.t.Fatal(err)
	}
	k.watcher.Publish(event.Event{
		Key:    event.Key{Resource: resource, Namespace: object.GetNamespace(), Name: object.GetName()},
		Change: change, UID: string(object.GetUID()), ResourceVersion: object.GetResourceVersion(), Object: data,
	})
	k.watcher.Sync(resource)
}

// Settle waits until everything announced or written has been reconciled and its batch
// finished. It waits for no backoff and no [reconcile.After]. It returns the
// keys whose last attempt failed.
func (k *Kit) Settle() reconcile.KeyErrors {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.t.Context(), patience)
	defer cancel()
	for {
		failures, err := k.replica.Settle(ctx)
		if err != nil {
			k.t.Fatalf("the service did not settle: %v", err)
		}
		changes := take(k.server, &k.server.changes)
		if len(changes) == 0 {
			return failures
		}
		for _, c := range changes {
			if service := k.replica.Service(); service.Watches(c.resource) || slices.Contains(service.Viewed(), c.resource) {
				k.publish(c.resource, c.change, c.object)
			}
		}
	}
}

// Explain returns what switchyard explain would say of a key now: its result, such as "synced" or "ignored", and its lines.
func (k *Kit) Explain(key reconcile.Key) (result string, lines []string) {
	progress := k.replica.Explain(key)
	for _, note := range progress.Notes {
		lines = append(lines, note.Text)
	}
	return string(progress.Phase), lines
}

// Sweep runs the service's sweep now, and then settles.
func (k *Kit) Sweep() reconcile.KeyErrors {
	k.t.Helper()
	k.Settle()
	if err := k.replica.SweepNow(k.t.Context()); err != nil {
		k.t.Fatalf("sweep: %v", err)
	}
	return k.Settle()
}
