package watcher

import (
	"context"
	"errors"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	// recheckInterval is how often objects outside the selector are checked for deletion.
	recheckInterval = time.Hour
	// pollInterval spaces the lists of a resource that cannot be watched.
	pollInterval    = 15 * time.Second
	concurrentLists = 8
)

// listed stands beside a watch's types for an object that a list has.
const listed watch.EventType = "LISTED"

var errListing = errors.New(event.ProblemListing)

// newBackoff returns the delays of client-go's reflector.
func newBackoff() wait.DelayFunc {
	return wait.Backoff{Duration: 800 * time.Millisecond, Cap: 30 * time.Second, Steps: math.MaxInt32, Factor: 2, Jitter: 1}.DelayWithReset(clock.RealClock{}, 2*time.Minute)
}

// follower keeps the stream equal to one resource in one namespace, or in all.
type follower struct {
	*term
	query
	scope event.Scope
	delay wait.DelayFunc
}

func (f *follower) run(ctx context.Context) {
	for f.delay = newBackoff(); ; {
		err := f.listAndWatch(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
			err = errListing
		case apierrors.IsNotFound(err):
			f.rediscover.Ring()
		}
		f.report(0, err)
		failed := time.Now()
		backoff.Sleep(ctx, f.delay())
		// While the server is away, one question stands in for the lists of all.
		_, _ = f.answered.Await(ctx, failed.Before)
	}
}

func (f *follower) report(sequence uint64, err error) {
	f.catalog.report(f.resource.name, f.namespace, sequence, err)
}

// listAndWatch follows the reflector's rules, but one: that resumes a watch after
// a refused connection. We would then miss a restore of etcd, after which
// the server waits in silence for our version to come.
func (f *follower) listAndWatch(ctx context.Context) error {
	position, err := f.list(ctx)
	if err != nil {
		return err
	}
	synced := f.publisher.sequence()
	if f.resource.listOnly {
		for f.report(synced, nil); err == nil && backoff.Sleep(ctx, pollInterval); {
			_, err = f.list(ctx)
		}
		return err
	}
	for checked := time.Now(); ; {
		opened := time.Now()
		err := f.client.watch(ctx, f.query, position, func() { f.report(synced, nil) }, func(kind watch.EventType, raw []byte) error {
			reached, err := f.apply(ctx, kind, raw)
			if err == nil {
				position = reached
			}
			return err
		})
		// A server that closes every watch at once must not make us spin.
		pause := time.Second - time.Since(opened)
		if apierrors.IsTooManyRequests(err) {
			f.report(0, err)
			pause = f.delay()
		} else if err != nil {
			return err
		}
		backoff.Sleep(ctx, pause)
		if err := f.verifyCluster(ctx); err != nil && !apierrors.IsTooManyRequests(err) {
			return err
		}
		if f.scope.Selective() && time.Since(checked) > recheckInterval {
			checked = time.Now()
			if err := f.accountFor(ctx, func(entry indexEntry) bool { return entry.outOfScope }); err != nil {
				return err
			}
		}
	}
}

// list publishes the differences between the cluster and the stream, and
// returns once they are stored.
func (f *follower) list(ctx context.Context) (resourceVersion string, err error) {
	if err := f.lists.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer f.lists.Release(1)
	if err := f.verifyCluster(ctx); err != nil {
		return "", err
	}
	f.metrics.lists.Inc()
	list, q := f.index.beginList(), f.query
	q.restart = func() { list = f.index.beginList() }
	resourceVersion, err = f.client.list(ctx, q, func(raw []byte) error {
		_, err := f.apply(ctx, listed, raw)
		return err
	})
	if err != nil {
		return "", err
	}
	if err := f.accountFor(ctx, func(entry indexEntry) bool { return entry.listed < list }); err != nil {
		return "", err
	}
	return resourceVersion, f.publisher.flush(ctx)
}

// apply publishes one change and returns its resourceVersion.
func (f *follower) apply(ctx context.Context, kind watch.EventType, raw []byte) (string, error) {
	if kind == watch.Bookmark {
		id, err := identify(raw)
		return id.ResourceVersion, err
	}
	if kind == watch.Deleted {
		return f.applyDelete(ctx, raw)
	}
	v, err := f.upsert(f.resource, raw)
	if err != nil {
		return "", err
	}
	subject := v.Key.Subject(f.layout.Partitions)
	if err := f.emit(ctx, subject, v.Event, v.digest, f.writeOf(ctx, kind, subject, v)); err != nil {
		return "", err
	}
	f.index.restamp(f.resource.name, subject, v.stamp)
	return v.ResourceVersion, nil
}

func (f *follower) applyDelete(ctx context.Context, raw []byte) (string, error) {
	v, err := f.resource.clean(raw)
	if err != nil {
		return "", err
	}
	write := event.Write{Action: event.Deleted, ResourceVersion: v.ResourceVersion}
	v.Change = event.Delete
	// Kubernetes also says DELETED when an object only leaves the selector.
	if f.scope.Selective() {
		exists, err := f.client.exists(ctx, f.resource, v.Key.Namespace, v.Key.Name)
		if err != nil {
			return "", err
		}
		if exists {
			v.Change, write.Action = event.OutOfScope, event.Updated
		}
	}
	return v.ResourceVersion, f.emit(ctx, v.Key.Subject(f.layout.Partitions), v.Event, v.digest, write)
}

// accountFor settles the objects that the stream has and our list does not.
// They are deleted only where a list that would show them does not.
func (f *follower) accountFor(ctx context.Context, missing func(indexEntry) bool) error {
	entries := f.index.find(f.resource.name, missing)
	changes := map[string]event.Change{}
	for subject := range entries {
		key, _ := event.ParseSubject(subject) // The index holds only subjects that parse.
		switch {
		case !f.scope.Includes(key.Namespace):
			if len(f.scope.Namespaces) == 0 || f.namespace == f.scope.Namespaces[0] {
				changes[subject] = event.OutOfScope
			}
		case f.namespace == "" || f.namespace == key.Namespace:
			changes[subject] = event.Delete
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if f.scope.Selective() {
		_, err := f.client.list(ctx, query{resource: f.resource, namespace: f.namespace, metadataOnly: true}, func(raw []byte) error {
			id, err := identify(raw)
			if subject := f.resource.key(id).Subject(f.layout.Partitions); changes[subject] != "" {
				changes[subject] = event.OutOfScope
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// The address that we call may have come to mean another cluster.
	if err := f.verifyCluster(ctx); err != nil {
		return err
	}
	return f.retireMissing(ctx, f.resource.name, f.namespace, changes)
}
