// Package spec holds what a service has declared, as plain data. Package
// reconcile fills it in and documents it.
package spec

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

// Service does not change once it runs.
type Service struct {
	Reconcile func(context.Context, event.Key) error
	// Watched are the resources whose objects are reconciled under their own keys.
	Watched []event.Resource
	// Filters say, for some of them, whether a change from one version to another matters.
	Filters map[event.Resource]func(before, after []byte) bool
	Views   []*View
	// Guarded are the resources of the keys whose deletes the service has guarded by itself.
	Guarded []event.Resource
	// Sweep and Batch may be nil.
	Sweep  *Sweep
	Batch  *Batch
	Checks map[string]func(context.Context) error
	// Findings say what an operator should know.
	Findings []func() []protocol.Finding
	// KeepsWrites says that watched objects come with the writes that made them.
	KeepsWrites bool
	// Tasks stop for a pause, and LifelongTasks do not.
	Tasks, LifelongTasks []func(context.Context)

	// UsesCluster says that it calls the API server, and OwnClients that the library does not see how.
	UsesCluster, OwnClients bool
	// Rules are what it declared for those clients, and verbs what the library's own need.
	Rules []rbacv1.PolicyRule
	verbs map[target]sets.Set[string]
	// failure is that of the first declaration that had one.
	failure error
}

// Fail keeps a declaration's error, which may be nil, for Validate.
func (s *Service) Fail(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

// View is a copy of one resource, across all partitions.
type View struct {
	Resource event.Resource
	Describe func(json []byte) (Description, error)
	// Trim returns what Describe would keep. It calls none of the service's functions.
	Trim               func(json []byte) []byte
	Optional, WakesAll bool
}

// Description is what a service derives from one version of a viewed object.
type Description struct {
	// Keys are woken when the object changes.
	Keys []event.Key
	// Terms are what the object can be found by.
	Terms []Term
	// Trimmed, if it is set, is kept in place of the object's JSON.
	Trimmed []byte
}

// Term is a value in one of a view's indexes.
type Term struct {
	Index int
	Value string
}

// Sweep has the fields of reconcile.Sweep.
type Sweep struct {
	List            func(context.Context) ([]event.Key, error)
	Period          time.Duration
	AllowMassDelete bool
}

// Batch has the fields of reconcile.Batch.
type Batch struct {
	Finish  func(context.Context, []event.Key) error
	Wait    time.Duration
	Shared  bool
	MaxKeys int
	Timeout time.Duration
}

// Watches reports whether the resource's objects are keys.
func (s *Service) Watches(resource event.Resource) bool {
	return slices.Contains(s.Watched, resource) || slices.Contains(s.Watched, event.AllResources)
}

// Viewed returns the resources of all views.
func (s *Service) Viewed() []event.Resource { return s.viewed(true) }

// NeededViews returns the resources of the views that are not optional.
func (s *Service) NeededViews() []event.Resource { return s.viewed(false) }

// Resources returns all that the service reads.
func (s *Service) Resources() []event.Resource { return distinct(s.Watched, s.Viewed()) }

// Selection returns them as the watcher takes them, with a question mark after each that may be missing.
func (s *Service) Selection() (names []string) {
	for _, resource := range s.Resources() {
		if resource == event.AllResources || slices.Contains(s.Needed(), resource) {
			names = append(names, string(resource))
		} else {
			names = append(names, string(resource)+"?")
		}
	}
	return names
}

// Needed returns the resources without which the service is not ready. One that takes all is not held up by some.
func (s *Service) Needed() []event.Resource {
	return slices.DeleteFunc(distinct(s.Watched, s.NeededViews()), func(r event.Resource) bool { return r == event.AllResources })
}

func (s *Service) viewed(optionalToo bool) (resources []event.Resource) {
	for _, view := range s.Views {
		if optionalToo || !view.Optional {
			resources = append(resources, view.Resource)
		}
	}
	return distinct(resources)
}

// Validate checks the declarations.
func (s *Service) Validate() error {
	if s.failure != nil {
		return s.failure
	}
	if len(s.Watched) == 0 {
		return errors.New("the service watches no resource")
	}
	for _, resource := range s.Resources() {
		if resource != event.AllResources && len(validation.IsDNS1123Subdomain(string(resource))) > 0 {
			return fmt.Errorf("resource %q must be a lower-case plural with its group, such as nodes or deployments.apps", resource)
		}
	}
	if slices.Contains(s.Viewed(), event.AllResources) {
		return errors.New("a view must be of one resource")
	}
	return nil
}

func distinct(lists ...[]event.Resource) []event.Resource {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
