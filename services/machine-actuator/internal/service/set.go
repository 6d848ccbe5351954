package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/plan"
)

func (a *actuator) syncSet(ctx context.Context, key reconcile.Key) error {
	set, err := a.sets.Get(ctx, key.Namespace, key.Name)
	if set == nil || set.DeletionTimestamp != nil {
		return err // The garbage collector deletes its Machines.
	}
	if err := a.fillSelector(ctx, set); err != nil {
		return err
	}
	status, c := &set.Status, conditions{&set.Status.Observed}
	before := *status
	before.Conditions = slices.Clone(status.Conditions)
	cluster, clusterErr := a.findCluster(ctx, set.Namespace, cmp.Or(string(set.Spec.ClusterName), string(set.Spec.Template.Spec.ClusterName), status.ClusterName), c)
	status.Selector = api.LabelSet + "=" + set.Name
	members, former, err := a.membersOf(ctx, set)
	if err = cmp.Or(clusterErr, err); err != nil {
		// A removal may be the cause, and then the status says so.
		if err = cmp.Or(a.guardSet(ctx, set, nil, nil), err); c.get(api.Released).Status != yes {
			return err
		}
	}

	changes := plan.Set(set, members, a.unhealthyTimeout, time.Now())
	if cluster != nil {
		status.ClusterName = cluster.Name
	} else {
		// With nowhere to make a successor, only a smaller count is a reason to delete.
		changes = plan.Changes{Delete: plan.Excess(set, members)}
	}
	if err == nil && (changes.Create > 0 || len(changes.Delete) > 0) {
		err = a.guardSet(ctx, set, members, former)
	}
	if err == nil {
		if c.remove(api.Released); c.get(api.Paused).Status != yes {
			err = a.applyToSet(ctx, set, members, changes)
		}
	}
	summarizeSet(set, members, changes, err)
	tellSet(ctx, set)
	if !reflect.DeepEqual(before, *status) {
		err = cmp.Or(a.sets.updateStatus(ctx, set), err)
	}
	if err == nil && changes.Recheck > 0 {
		return reconcile.After(changes.Recheck)
	}
	return err
}

// membersOf lists by label, and also finds those that have lost it, so that they get it back.
// former are the Machines of an earlier set of the name.
func (a *actuator) membersOf(ctx context.Context, set *api.MachineSet) (members, former []*api.Machine, _ error) {
	members, err := a.machines.List(ctx, set.Namespace, set.Status.Selector)
	unlabelled, viewErr := a.unlabelledBySet.Find(string(set.UID))
	if err := cmp.Or(err, viewErr); err != nil {
		return nil, nil, err
	}
	for _, object := range unlabelled {
		m, err := a.machines.Get(ctx, object.Key.Namespace, object.Key.Name)
		if err != nil {
			return nil, nil, err
		}
		if m != nil && !slices.ContainsFunc(members, func(listed *api.Machine) bool { return listed.UID == m.UID }) {
			members = append(members, m)
		}
	}
	for _, m := range members {
		if owner := api.SetOf(m.OwnerReferences); owner != nil && owner.Name == set.Name && owner.UID != set.UID {
			former = append(former, m)
		}
	}
	return slices.DeleteFunc(members, func(m *api.Machine) bool { return !metav1.IsControlledBy(m, set) }), former, nil
}

func (a *actuator) applyToSet(ctx context.Context, set *api.MachineSet, members []*api.Machine, changes plan.Changes) error {
	for _, m := range changes.Delete {
		if m.Status.Instance != nil && !m.HasFinalizer() {
			return reconcile.After(time.Second) // It was released, and would leave its VM behind.
		}
		if err := a.change(ctx, "delete Machine "+m.Name, func() error { return a.machines.Delete(ctx, m) }); err != nil {
			return err
		}
		if m == changes.Remedy {
			a.events.Event(referenceTo(set, api.KindSet), corev1.EventTypeWarning, "ReplacingUnhealthy", "Deleted the unhealthy Machine "+m.Name)
		}
	}
	problem := a.grow(ctx, set, members, changes.Create)
	for _, m := range members {
		// One that is being deleted is updated too, since a new timeout may be meant for just its drain.
		if next := withTemplate(set, m); !slices.Contains(changes.Delete, m) && !equality.Semantic.DeepEqual(next, m) {
			problem = cmp.Or(problem, a.change(ctx, "update Machine "+m.Name, func() error { return kube.IgnoreGone(a.machines.Update(ctx, next)) }))
		}
	}
	return problem
}

// grow takes the names of released VMs and then the lowest free numbers, so that
// two reconciles that overlap collide and create none too many.
func (a *actuator) grow(ctx context.Context, set *api.MachineSet, members []*api.Machine, count int) error {
	if count == 0 {
		return nil
	}
	released, err := a.toReadopt(ctx, set)
	if err != nil {
		return err
	}
	taken, spread := map[string]bool{}, plan.NewSpread(set, members)
	for _, m := range members {
		taken[m.Name] = true
	}
	for i := 0; count > 0; i++ {
		name, zone := fmt.Sprint(set.Name, "-", i-len(released)), ""
		if i < len(released) {
			name, zone = released[i].Machine, released[i].Instance.Zone
		}
		if taken[name] {
			continue
		}
		taken[name] = true
		m := &api.Machine{TypeMeta: metav1.TypeMeta{APIVersion: api.GroupVersion, Kind: "Machine"}, Spec: spread.Next(api.Zone(zone))}
		m.Namespace, m.Name, m.Spec.ClusterName = set.Namespace, name, api.ObjectName(set.Status.ClusterName)
		m.OwnerReferences = []metav1.OwnerReference{{APIVersion: api.GroupVersion, Kind: api.KindSet, Name: set.Name, UID: set.UID, Controller: new(true), BlockOwnerDeletion: new(true)}}
		err := a.change(ctx, "create Machine "+m.Name, func() error { return a.machines.Create(ctx, withTemplate(set, m)) })
		if !apierrors.IsAlreadyExists(err) {
			if count--; err != nil {
				return err
			}
			continue
		}
		switch other, err := a.machines.Get(ctx, m.Namespace, m.Name); {
		case err != nil:
			return err
		case other == nil || metav1.IsControlledBy(other, set):
			return reconcile.After(conflictPause) // Our list is out of date.
		}
	}
	return nil
}

// withTemplate returns a copy with those parts of the template that take no new VM.
func withTemplate(set *api.MachineSet, m *api.Machine) *api.Machine {
	next, template := *m, set.Spec.Template
	next.Spec.InPlace, next.Labels, next.Annotations = template.Spec.InPlace, maps.Collect(maps.All(m.Labels)), maps.Collect(maps.All(m.Annotations))
	for key, value := range template.Metadata.Labels {
		next.Labels[key] = string(value)
	}
	next.Labels[api.LabelSet] = set.Name
	for key, value := range template.Metadata.Annotations {
		if key != api.AnnotationDeleteFirst { // With it, a rollout would delete each Machine that it makes.
			next.Annotations[key] = value
		}
	}
	return &next
}

func summarizeSet(set *api.MachineSet, members []*api.Machine, changes plan.Changes, err error) {
	status, c := &set.Status, conditions{&set.Status.Observed}
	status.Replicas, status.ReadyReplicas, status.UpToDateReplicas = int32(len(members)), 0, 0
	var blocked []string
	for _, m := range members {
		if deleting := (conditions{&m.Status.Observed}).get(api.Deleting); deleting.Reason == reasonDraining && m.Status.Deletion != nil && m.Status.Deletion.NodeDrainBlocked {
			blocked = append(blocked, "Machine "+m.Name+": "+deleting.Message)
		}
		if plan.IsReady(m) {
			status.ReadyReplicas++
		}
		if plan.IsCurrent(set, m) && m.DeletionTimestamp == nil {
			status.UpToDateReplicas++
		}
	}
	counts := fmt.Sprintf("%d wanted; of %d, %d are ready and %d up to date", set.Spec.Replicas, status.Replicas, status.ReadyReplicas, status.UpToDateReplicas)
	var refusal apierrors.APIStatus
	switch want, cluster := set.Spec.Replicas, c.get(api.ClusterFound); {
	case status.Replicas == want && status.ReadyReplicas == want && status.UpToDateReplicas == want:
		c.set(api.Ready, yes, api.Ready, "")
	case c.get(api.Released).Status == yes:
		c.set(api.Ready, no, reasonRemoval, c.get(api.Released).Message)
	case cluster.Status == no:
		c.set(api.Ready, no, cluster.Reason, cluster.Message)
	case errors.As(err, &refusal) && !apierrors.IsConflict(err):
		c.set(api.Ready, no, "ChangeRefused", err.Error())
	case len(blocked) > 0:
		c.set(api.Ready, no, "DrainBlocked", strings.Join(slices.Sorted(slices.Values(blocked)), ". "))
	default:
		c.set(api.Ready, no, "Progressing", counts)
	}
	if changes.Held != nil {
		c.set(api.Remediating, no, changes.Held.Reason, changes.Held.Message)
	} else {
		c.remove(api.Remediating)
	}
	summarizeAutoscaling(set, c)
	c.stamp(set.Generation)
}
