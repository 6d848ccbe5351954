package service

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/omission"
)

// fileState is how an object stands in the archive.
type fileState int

const (
	// none is for an object that is gone or unknown.
	none fileState = iota
	whole
	// partial is for one whose credentials are withheld.
	partial
	// stale is for an excluded one whose file would not show a restore that it is.
	stale
	excluded
	derived
	// unencrypted is for a Secret that the watcher has no keys for.
	unencrypted
)

func (s fileState) tell(ctx context.Context) {
	switch s {
	case none:
	case whole:
		reconcile.Synced(ctx, "its file in the archive is current")
	case partial:
		reconcile.Partial(ctx, "its file lacks its credentials, which are archived only encrypted: see --age-recipients")
	case stale:
		reconcile.Ignored(ctx, "the archiver's settings exclude it now, so its file is old")
	case excluded:
		reconcile.Ignored(ctx, "the archiver's settings exclude it")
	case derived:
		reconcile.Ignored(ctx, "a controller derives it from other objects, and makes it again after a restore")
	case unencrypted:
		reconcile.Ignored(ctx, "Secrets are archived only encrypted: see --age-recipients")
	}
}

// lacking returns what the archive lacks that this replica answers for: its own objects, and as the editor all else.
func (o *omissions) lacking(owns func(event.Key) bool) (entries []omission.Entry) {
	last := o.last.Load()
	if last == nil {
		return nil
	}
	ours := slices.DeleteFunc(slices.Clone(last.Omissions), func(listed omission.Omission) bool {
		key, isObject := listed.Key()
		if !isObject {
			key = editorKey
		}
		return !owns(key)
	})
	return omission.List{Omissions: ours}.Entries()
}

// declareReport has the status and the metrics say what the archive lacks.
func (a *archiver) declareReport(runtime *reconcile.Runtime) {
	owns := func(key event.Key) bool {
		_, owned := runtime.OwnedSince(key)
		return owned
	}
	promauto.With(runtime.Metrics()).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "switchyard_archiver_failed_omissions", Help: "Resources and objects that the archive lacks, though nobody chose that.",
	}, func() (count float64) {
		for _, entry := range a.omissions.lacking(owns) {
			if entry.Reason.IsFailure() {
				count += float64(len(entry.Items))
			}
		}
		return count
	})
	runtime.Report(func() (findings []reconcile.Finding) {
		if at := a.lastCommit.Load(); at != nil {
			findings = append(findings, reconcile.Finding{Text: "the archive last changed", Time: *at})
		}
		for _, entry := range a.omissions.lacking(owns) {
			finding := reconcile.Finding{Text: "the archive lacks " + entry.Message, Count: len(entry.Items), Examples: entry.Items}
			if entry.Reason.IsFailure() {
				finding.Alert = "SwitchyardArchiveIncomplete"
			}
			findings = append(findings, finding)
		}
		return findings
	})
}
