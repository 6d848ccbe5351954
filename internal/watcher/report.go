package watcher

import (
	"time"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

const (
	// These are the alerts' thresholds.
	oversizedMemory   = time.Hour
	storageFilling    = 0.75
	storageAlmostFull = 0.9
)

// report answers a roll call.
func (w *Watcher) report() protocol.Report {
	report := protocol.Report{Replica: *w.id.Load(), Version: app.Version(), Unready: w.Health.Problems()}
	add := func(finding protocol.Finding) { report.Findings = append(report.Findings, finding) }
	if t := w.active.Load(); t != nil && t.publisher.failing.Load() {
		add(protocol.Finding{Alert: "SwitchyardPublishesFailing", Text: "the broker refuses its events"})
	}
	if last := w.oversized.Load(); last != nil && time.Since(last.Observed) < oversizedMemory {
		add(protocol.Finding{Alert: "SwitchyardObjectTooLarge", Text: "an object is too large for the broker, so no service sees it", Examples: []string{last.Key.String()}, Time: last.Observed})
	}
	switch share := w.storage.Load(); {
	case share == nil:
	case *share > storageAlmostFull:
		add(protocol.Finding{Alert: "SwitchyardStorageAlmostFull", Text: "the broker's storage is over 90% full, and at the limit all work stops"})
	case *share > storageFilling:
		add(protocol.Finding{Alert: "SwitchyardStorageFilling", Text: "the broker's storage is over 75% full"})
	}
	return report
}
