package reconcile

import (
	"context"
	"time"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/worker"
)

// Synced says in a line what the key now has in the target, as in "pool shop-80: 3 servers".
// switchyard explain shows the lines of a key's last reconcile, unless that failed. They must hold no secret.
func Synced(ctx context.Context, line string) { worker.Note(ctx, protocol.Done, line) }

// Ignored says why the reconcile leaves its object alone. The key then shows as ignored rather than synced.
func Ignored(ctx context.Context, why string) { worker.Note(ctx, protocol.Ignored, why) }

// Partial says what the reconcile has left out, and why. The key then shows as partly served. It is not retried for that.
func Partial(ctx context.Context, why string) { worker.Note(ctx, protocol.Partial, why) }

// About returns a context whose lines concern one of the objects that a key stands for. They
// do not show for the others of its kind. In a [Batch] it says which key they are for.
func About(ctx context.Context, object Key) context.Context { return worker.About(ctx, object) }

// Finding is something that switchyard status should say of a replica. Those of all replicas
// that have the same Text become one.
type Finding struct {
	Text string
	// Count, if it is set, is how many things it is true of, and Examples names up to five.
	Count    int
	Examples []string
	// Time, if it is set, is when it last happened.
	Time time.Time
	// Alert makes it a problem, which fails status --check. It names the alert that fires for it.
	Alert string
}

// Report declares a function that is called whenever someone asks for the status. It must not block.
func (r *Runtime) Report(find func() []Finding) {
	r.service().Findings = append(r.service().Findings, func() (findings []protocol.Finding) {
		for _, finding := range find() {
			finding.Examples = finding.Examples[:min(len(finding.Examples), protocol.MaxExamples)]
			findings = append(findings, protocol.Finding(finding))
		}
		return findings
	})
}

// Identify gives writes their users, where the API server's audit events show them. It reports false
// if the watcher receives none. An event may come half a minute after its write, so ask again for what is missing.
func (r *Runtime) Identify(ctx context.Context, writes map[Key][]event.Write) (audited bool, _ error) {
	return r.replica().Identify(ctx, writes)
}
