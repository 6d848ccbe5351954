package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
)

// converge waits until the system has caught up and every target is right, and otherwise returns what is not.
func (c *campaign) converge() []check.Finding {
	began := time.Now()
	for busy, told := began, began; ; time.Sleep(2 * time.Second) {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
		findings, err := c.compare(ctx)
		unlisted, statusErr := c.checkStatus(ctx)
		held, holdsErr := c.reviewHolds(ctx)
		cancel()
		if findings, err = slices.Concat(findings, unlisted, held), errors.Join(err, statusErr, holdsErr); err != nil {
			findings, busy = append(findings, check.Found(check.Unhealthy, "%v", err)), time.Now()
		}
		if len(findings) == 0 || time.Since(busy) > c.idleLimit || time.Since(began) > patience || c.crashes() != nil {
			return findings
		}
		if time.Since(told) > 20*time.Second {
			told = time.Now()
			c.logf("waiting on %d findings: %v", len(findings), findings[max(len(findings)-4, 0):])
		}
	}
}

func (r *rig) crashes() (err error) {
	for _, p := range r.Processes() {
		err = errors.Join(err, p.Err())
	}
	for _, p := range r.standing(r.services...) {
		err = errors.Join(err, p.Err())
	}
	return err
}

// checkStatus fails unless the system says that it has caught up. Only the poisoned key may be stuck, and must be.
func (r *rig) checkStatus(ctx context.Context) (findings []check.Finding, err error) {
	if err := r.crashes(); err != nil {
		return nil, err
	}
	for _, p := range r.standing(r.services...) {
		if ready, why := p.Readiness(); !ready {
			return nil, fmt.Errorf("%s is unready: %s", p.Name(), why)
		}
	}
	var status struct {
		Services []struct {
			Name, State    string
			Replicas       []string
			Backlog, Stuck int
		}
	}
	out, err := r.operate(ctx, "status", "-o", "json")
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(out, &status); err != nil || len(status.Services) != len(r.consumers()) {
		return nil, errors.Join(err, fmt.Errorf("the status lists %+v", status.Services))
	}
	for _, s := range status.Services {
		failing, unfinished := 0, 0
		if s.Name == witness {
			failing, unfinished = 1, 10 // The stream keeps ten versions of the poisoned key.
		}
		if s.State != "running" || len(s.Replicas) != standing || s.Backlog > unfinished || s.Stuck > failing {
			err = errors.Join(err, fmt.Errorf("the status is %+v", s))
		} else if s.Stuck < failing {
			findings = append(findings, check.Found(check.Dropped, "the witness's poisoned key is not stuck"))
		}
	}
	return findings, err
}

// compare reads the cluster and every target afresh.
func (c *campaign) compare(ctx context.Context) (findings []check.Finding, _ error) {
	cluster, objects := check.Versions{}, map[*family][]unstructured.Unstructured{}
	for _, f := range families {
		client, _ := c.resource(f.resource)
		list, err := client.List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) { // It has no CRD.
			continue
		} else if err != nil {
			return nil, err
		}
		objects[f] = list.Items
		for _, o := range list.Items {
			if workloadName.MatchString(o.GetName()) {
				cluster[o.GetName()] = versionOfLabel(o.GetLabels()[versionLabel])
			}
		}
	}
	targets, err := c.readTargets(ctx)
	records, calicoErr := c.readCalico(ctx)
	if err := errors.Join(err, calicoErr); err != nil {
		return nil, err
	}
	maps.Copy(targets, calicoPicture(records))
	findings = append(check.Compare("the cluster", cluster, c.workload.expected()), compareIPAM(records, cluster)...)
	if out, _ := c.askGit("grep", "worth", "main", "--", "*keepsake*"); !strings.Contains(out, "keeping") {
		findings = append(findings, check.Found(check.Diverged, "git lacks the keepsake"))
	}
	maps.DeleteFunc(targets[sightings], func(name string, version int) bool {
		return cluster[name] == check.Unversioned && version < c.wipedDeletes[name]
	})
	for t, got := range targets {
		if c.runs(t.service) {
			findings = append(findings, compareTarget(t, got, cluster, objects)...)
		}
	}
	if c.runs(aviSync) {
		findings = append(findings, c.compareTraffic(ctx, cluster, objects)...)
	}
	// Kubernetes deletes these later, which would disturb the quiet.
	for _, pod := range objects[pods] {
		if node, _, _ := unstructured.NestedString(pod.Object, "spec", "nodeName"); !slices.ContainsFunc(objects[nodes], func(n unstructured.Unstructured) bool { return n.GetName() == node }) {
			findings = append(findings, check.Found(check.Diverged, "%s has no Node", pod.GetName()))
		}
	}
	return append(findings, c.compareVMs(cluster, objects[machines])...), nil
}

func (r *rig) readTargets(ctx context.Context) (picture, error) {
	list, nodesErr := r.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	archive, archiveErr := r.readArchive()
	journal, journalErr := r.readJournal()
	if err := errors.Join(nodesErr, archiveErr, journalErr); err != nil {
		return nil, err
	}
	all := picture{sightings: journal.done}
	for _, p := range []picture{nodePicture(list.Items), archive, r.readAvi()} {
		maps.Copy(all, p)
	}
	return all, nil
}

func compareTarget(t target, got, cluster check.Versions, objects map[*family][]unstructured.Unstructured) []check.Finding {
	want := check.Versions{}
	for name, version := range cluster {
		if t.family == nil || strings.HasPrefix(name, t.family.prefix) {
			if want[name] = check.Unversioned; t.versioned {
				want[name] = version
			}
		}
	}
	// Some targets also have what the Machines and their set bring along.
	also := func(f *family, keep func(version int) bool) {
		for _, o := range objects[f] {
			if version := versionOfLabel(o.GetLabels()[versionLabel]); keep(version) {
				want[o.GetName()] = version
			}
		}
	}
	switch t {
	case calicoRecords:
		also(nodes, func(int) bool { return true })
	case machineNodes:
		also(machines, func(int) bool { return true })
	case files:
		also(nodes, func(version int) bool { return version != check.Unversioned })
		also(endpoints, func(int) bool { return true })
	case aviServers:
		maps.DeleteFunc(want, func(name string, _ int) bool {
			return cluster[strings.Replace(name, endpoints.prefix, services.prefix, 1)] == check.Unversioned
		})
	}
	return check.Compare(t.name, got, want)
}

// compareVMs wants one VM for each Machine's UID, and as many Machines in the set as it asks for.
func (r *rig) compareVMs(cluster check.Versions, all []unstructured.Unstructured) (findings []check.Finding) {
	got, want, members := check.Versions{}, check.Versions{}, 0
	for _, vm := range r.GCE.Instances() {
		got[machineOf(vm.Name)+" "+vm.Labels[machineLabel]+" "+vm.MachineType]++
	}
	for _, m := range all {
		want[m.GetName()+" "+string(m.GetUID())+" "+machineType(cluster[m.GetName()])] = 1
		if phase, _, _ := unstructured.NestedString(m.Object, "status", "phase"); phase != "Running" {
			findings = append(findings, check.Found(check.Diverged, "%s is %q", m.GetName(), phase))
		}
		if strings.HasPrefix(m.GetName(), sets.prefix) {
			members++
		}
	}
	if size := setSize(cluster["set-0"]); members != size {
		findings = append(findings, check.Found(check.Diverged, "the set has %d Machines, want %d", members, size))
	}
	return append(findings, check.Compare(vms.name, got, want)...)
}
