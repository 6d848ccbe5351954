package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

const (
	maxNoteBytes = 512
	// maxNotesShown keeps an answer small. All of a key's notes count for its phase.
	maxNotesShown = 20
)

type (
	// attemptsKey leads to the attempts of a batch, by key, and aboutKey to what notes are about.
	attemptsKey struct{}
	aboutKey    struct{}
)

// outcome is what the last attempt of a key said.
type outcome struct {
	notes []protocol.Note
	at    time.Time
}

// About returns a context whose notes concern the object, or in a batch the key.
func About(ctx context.Context, key event.Key) context.Context {
	return context.WithValue(ctx, aboutKey{}, key)
}

// Note adds a line to the attempt that ctx belongs to, if there is one.
func Note(ctx context.Context, phase protocol.Phase, text string) {
	a, _ := ctx.Value(loggerKey{}).(*attempt)
	about, isAbout := ctx.Value(aboutKey{}).(event.Key)
	if batch, inBatch := ctx.Value(attemptsKey{}).(map[event.Key]*attempt); inBatch {
		a = batch[about]
	}
	if a == nil {
		return
	}
	note := protocol.Note{Phase: phase, Text: protocol.Clip(text, maxNoteBytes)}
	if isAbout && about != a.key {
		note.About = &about
	}
	a.partition.mu.Lock()
	defer a.partition.mu.Unlock()
	a.notes = append(a.notes, note)
}

// keepNotes replaces those of the key's earlier attempt.
func (a *attempt) keepNotes(notes []protocol.Note) {
	if len(notes) == 0 {
		delete(a.partition.outcomes, a.key)
	} else {
		a.partition.outcomes[a.key] = outcome{slices.Clip(notes), time.Now()}
	}
}

// ForgetNotes drops those from before a time whose keys stand for nothing any more.
func (p *Partition) ForgetNotes(before time.Time, isGone func(event.Key) bool) {
	var old []event.Key
	p.mu.Lock()
	for key, last := range p.outcomes {
		if last.at.Before(before) && p.tasks[key] == nil {
			old = append(old, key)
		}
	}
	p.mu.Unlock()
	for _, key := range old {
		if isGone(key) {
			p.mu.Lock()
			if p.outcomes[key].at.Before(before) {
				delete(p.outcomes, key)
			}
			p.mu.Unlock()
		}
	}
}

// explain gives a settled key's progress the notes that concern an object: none about another of its kind.
func (o outcome) explain(progress *protocol.Progress, object event.Key) {
	type line struct {
		phase protocol.Phase
		text  string
	}
	said, phases := map[line]int{}, map[protocol.Phase]bool{}
	for _, note := range o.notes {
		l, ofKind := line{note.Phase, note.Text}, note.About != nil && note.About.Resource == object.Resource
		switch at, repeated := said[l]; {
		case ofKind && *note.About != object:
		case !repeated:
			said[l], phases[note.Phase], progress.Notes = len(progress.Notes), true, append(progress.Notes, note)
		case ofKind:
			progress.Notes[at] = note
		}
	}
	switch {
	case phases[protocol.Partial], phases[protocol.Ignored] && phases[protocol.Done]:
		progress.Phase = protocol.Partial
	case phases[protocol.Ignored]:
		progress.Phase = protocol.Ignored
	}
	if more := len(progress.Notes) - maxNotesShown; more > 0 {
		// What went wrong must not be the part that is cut off.
		slices.SortStableFunc(progress.Notes, func(a, b protocol.Note) int { return cmp.Compare(a.Phase, b.Phase) })
		progress.Notes = append(progress.Notes[:maxNotesShown], protocol.Note{Phase: progress.Notes[maxNotesShown].Phase, Text: fmt.Sprintf("and %d more", more)})
	}
}
