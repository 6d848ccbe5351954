// Package health collects the reasons why a process is not ready.
package health

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
)

// Board holds the current problem, if any, of each part of a process.
type Board struct {
	log      *zap.Logger
	mu       sync.Mutex
	problems map[string]string
}

// NewBoard returns a board without problems. It logs each change.
func NewBoard(log *zap.Logger) *Board {
	return &Board{log: log, problems: map[string]string{}}
}

// Report records the part's problem, or that it has none if err is nil.
func (b *Board) Report(part string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	previous, failing := b.problems[part]
	switch {
	case err != nil && err.Error() != previous:
		b.problems[part] = err.Error()
		b.log.Warn("Not ready", zap.String("part", part), zap.String("reason", err.Error()))
	case err == nil && failing:
		delete(b.problems, part)
		if len(b.problems) == 0 {
			b.log.Info("Ready")
		}
	}
}

// Pending marks the part as not ready for a reason that needs no warning,
// unless it has a problem already.
func (b *Board) Pending(part, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, failing := b.problems[part]; !failing {
		b.problems[part] = reason
	}
}

// Problems returns one sorted line for each part that is not ready.
func (b *Board) Problems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var lines []string
	for part, problem := range b.problems {
		lines = append(lines, part+": "+strings.ReplaceAll(problem, "\n", "; "))
	}
	slices.Sort(lines)
	return lines
}

// ServeHTTP answers a readiness probe.
func (b *Board) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if problems := b.Problems(); len(problems) > 0 {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
