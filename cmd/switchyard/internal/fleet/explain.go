package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// answerLimit is how long a replica that holds a lease gets to answer.
const answerLimit = 2 * time.Second

// The phases that only the tool can tell, beside those of package protocol.
const (
	// Acknowledged says that the event was reconciled. A later sweep may have failed.
	Acknowledged protocol.Phase = "acknowledged"
	// LeftAlone is the success of a reconcile that was told that the object is unknown.
	LeftAlone protocol.Phase = "left alone"
	// Unknown says that no replica answered, and that the records do not tell.
	Unknown protocol.Phase = "unknown"
)

// Explanation says why an object has or has not synced.
type Explanation struct {
	Key event.Key `json:"key"`
	Verdict
	// Published is the last version on the stream, without its object.
	Published *Version `json:"published"`
	Partition int      `json:"partition"`
	// Services are those that use the object.
	Services []Use `json:"services"`
}

// Use is what one service does about an object.
type Use struct {
	Service stream.Group `json:"service"`
	State   ServiceState `json:"state"`
	// Result is that of the key which is furthest from synced.
	Result protocol.Phase `json:"result,omitempty"`
	// Unready is why the owner of one of the keys is not ready.
	Unready []string `json:"unready,omitempty"`
	// Keys are those that the object has reconciled.
	Keys []KeyProgress `json:"keys"`
	// Note says what Keys leaves out.
	Note string `json:"note,omitempty"`
}

// KeyProgress is how far a service is with a key.
type KeyProgress struct {
	protocol.Progress
	Partition int    `json:"partition"`
	Owner     string `json:"owner,omitempty"`
	// Live says that the owner answered. Otherwise this is from the broker's records.
	Live bool `json:"live"`
}

// Explain follows an object from the watcher to the named services, or to all.
func (f *Fleet) Explain(ctx context.Context, ref Ref, services []string) (Explanation, error) {
	groups, err := f.selected(services)
	if err != nil {
		return Explanation{}, err
	}
	key, msg, err := f.locate(ctx, ref)
	if err != nil {
		return Explanation{}, err
	}
	x := Explanation{Key: key, Partition: key.Partition(f.layout.Partitions), Services: []Use{}}
	question := protocol.Question{Key: key, Incarnation: f.layout.Incarnation}
	if msg != nil {
		version, err := versionOf(*msg)
		if err != nil {
			return x, err
		}
		version.Writes = nil // They lack their users.
		x.Published, question.Sequence = &version, msg.Seq
	}
	if x.Verdict = judge(f.watcher, key, x.Published); msg != nil {
		x.Published.Object = nil
	}
	answers := f.ask(ctx, groups, question)
	for _, group := range groups {
		use, err := f.useBy(ctx, group, x, answers[group])
		if err != nil {
			return x, err
		}
		if len(use.Keys) > 0 || use.Note != "" {
			x.Services = append(x.Services, use)
		}
		if watched, viewed := f.reads(group, key.Resource); x.Cause == NotWatched && msg == nil && len(use.Keys) > 0 && !watched && !viewed {
			x.Verdict = Verdict{State: WorkKey, Detail: "it is no object, but a unit of work of " + string(group)}
		}
	}
	return x, nil
}

// ask returns the answers that came in time, by service and replica.
func (f *Fleet) ask(ctx context.Context, groups []stream.Group, question protocol.Question) map[stream.Group]map[string]protocol.Answer {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	var (
		mu     sync.Mutex
		asking sync.WaitGroup
	)
	answers := map[stream.Group]map[string]protocol.Answer{}
	for _, group := range groups {
		byReplica := map[string]protocol.Answer{}
		answers[group] = byReplica
		for _, replica := range f.rosters[group].Live {
			asking.Go(func() {
				if answer, err := stream.Ask[protocol.Question, protocol.Answer](ctx, f.conn, group, replica, question); err == nil {
					mu.Lock()
					defer mu.Unlock()
					byReplica[replica] = answer
				}
			})
		}
	}
	asking.Wait()
	return answers
}

// reads reports how the service's cursors say that it uses the resource.
func (f *Fleet) reads(group stream.Group, resource event.Resource) (watched, viewed bool) {
	for _, cursor := range f.cursors[group] {
		watched = watched || slices.Contains(cursor.Watched, resource) || slices.Contains(cursor.Watched, event.AllResources)
		viewed = viewed || slices.Contains(cursor.Viewed, resource)
	}
	return watched, viewed
}

func (f *Fleet) useBy(ctx context.Context, group stream.Group, x Explanation, answers map[string]protocol.Answer) (Use, error) {
	use := Use{Service: group, State: f.serviceStatus(group).State, Keys: []KeyProgress{}}
	watched, viewed := f.reads(group, x.Key.Resource)
	keys := []event.Key{x.Key}
	current, wakesAll := false, false
	for _, answer := range answers {
		keys = append(keys, answer.Keys...)
		current, wakesAll = current || !answer.Behind, wakesAll || answer.WakesAll
	}
	slices.SortFunc(keys, func(a, b event.Key) int { return cmp.Compare(a.String(), b.String()) })
	for _, key := range slices.Compact(keys) {
		progress, err := f.progress(ctx, group, key, answers)
		if err != nil {
			return use, err
		}
		if key == x.Key {
			claimed := false
			for _, answer := range answers {
				claimed = claimed || slices.Contains(answer.Keys, key)
			}
			switch idle := progress.Phase.Settled() || progress.Phase == Unknown; {
			case !idle:
			case watched && x.Published == nil, !watched && !claimed:
				continue
			case progress.Phase == Unknown && watched:
				progress.Phase = f.phaseByCursor(group, progress.Partition, x.Published.Sequence)
			case progress.Phase.Settled() && x.Published != nil && x.Published.Change == event.OutOfScope:
				progress.Phase = LeftAlone
			}
		}
		if use.Keys = append(use.Keys, progress); use.Unready == nil {
			use.Unready = condense(answers[progress.Owner].Unready)
		}
	}
	switch use.sumUp(x.Key); {
	case !viewed || x.Published == nil:
	case !current:
		use.Note = "it reads the object through a view, and no replica that has this version answered, so the keys that depend on it are unknown"
	case wakesAll:
		use.Note = "all of its keys depend on the object: see switchyard stuck " + string(group)
	case len(use.Keys) == 0:
		use.Note = "it reads the object through a view, and no key depends on it"
	}
	return use, nil
}

// Notes returns those of all keys, each once, with what is wrong first.
func (u Use) Notes() (notes []protocol.Note) {
	for _, key := range u.Keys {
		for _, note := range key.Notes {
			if note.About = nil; !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	slices.SortStableFunc(notes, func(a, b protocol.Note) int {
		return slices.Index(worstFirst, a.Phase) - slices.Index(worstFirst, b.Phase)
	})
	return notes
}

// worstFirst orders the phases.
var worstFirst = []protocol.Phase{
	protocol.Listed, protocol.Failing, Unknown, protocol.Waiting, protocol.Running, protocol.Partial, protocol.Returning, LeftAlone, Acknowledged, protocol.Done, protocol.Ignored,
}

func (k KeyProgress) notesAbout(object event.Key) []protocol.Note {
	return slices.DeleteFunc(slices.Clone(k.Notes), func(n protocol.Note) bool { return n.About == nil || *n.About != object })
}

// sumUp lets no key pass for the object's success while another says otherwise of it.
func (u *Use) sumUp(object event.Key) {
	if i := slices.IndexFunc(u.Keys, func(k KeyProgress) bool { return k.Key == object }); i >= 0 {
		switch own := &u.Keys[i]; own.Phase {
		case protocol.Ignored: // It wakes them, and they have nothing to say of it.
			u.Keys = slices.DeleteFunc(u.Keys, func(k KeyProgress) bool {
				return k.Key != object && k.Phase == protocol.Done && len(k.notesAbout(object)) == 0
			})
		case protocol.Done:
			if slices.ContainsFunc(u.Keys, func(k KeyProgress) bool {
				return slices.ContainsFunc(k.notesAbout(object), func(n protocol.Note) bool { return n.Phase == protocol.Partial })
			}) {
				own.Phase = protocol.Partial
			}
		default:
		}
	}
	for _, key := range u.Keys {
		if u.Result == "" || slices.Index(worstFirst, key.Phase) < slices.Index(worstFirst, u.Result) {
			u.Result = key.Phase
		}
	}
}

// progress takes the owner's word, and otherwise that of the records.
func (f *Fleet) progress(ctx context.Context, group stream.Group, key event.Key, answers map[string]protocol.Answer) (KeyProgress, error) {
	p := KeyProgress{Progress: protocol.Progress{Key: key, Phase: Unknown}, Partition: key.Partition(f.layout.Partitions)}
	p.Owner = f.owner(group, p.Partition)
	for _, owned := range answers[p.Owner].Owned {
		if owned.Key == key {
			p.Progress, p.Live = owned, true
		}
	}
	// A new owner knows that a key is stuck before it has seen the error for itself.
	if p.Live && (p.Phase != protocol.Listed || p.Error != "") {
		return p, nil
	}
	stuck, err := f.record(ctx, protocol.Stuck, group, key)
	if err != nil {
		return p, err
	}
	if stuck != nil {
		p.Phase, p.Attempts, p.Error, p.Since = protocol.Listed, stuck.Attempts, stuck.Error, stuck.Since
		if !p.Live && p.Owner != "" {
			p.NextRetry = stuck.NextRetry
		}
	}
	if stuck != nil || p.Live {
		return p, nil
	}
	wake, err := f.record(ctx, protocol.Wakes, group, key)
	if wake != nil {
		p.Phase = protocol.Waiting
	}
	return p, err
}

// phaseByCursor says no more than the cursor proves. Beyond it an event may be
// done, but the partition's next owner will not know that.
func (f *Fleet) phaseByCursor(group stream.Group, partition int, sequence uint64) protocol.Phase {
	if slices.ContainsFunc(f.cursors[group], func(c stream.CursorState) bool { return c.Partition == partition && sequence <= c.Watermark }) {
		return Acknowledged
	}
	return protocol.Waiting
}
