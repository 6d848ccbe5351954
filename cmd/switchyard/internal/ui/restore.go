package ui

import (
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/escape"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/timeline"
	"github.com/switchyard-k8s/switchyard/event"
)

// restore is a command to offer.
type restore struct{ Title, Command string }

func (a *archive) restoreObject(title, commit string, key event.Key) *restore {
	words := []string{string(key.Resource) + "/" + key.Name}
	if key.Namespace != "" {
		words = append(words, "--namespace", key.Namespace)
	}
	return a.restore(title, commit, words)
}

// restoreAll returns nil if the command cannot select what the filter does.
func (a *archive) restoreAll(commit string, filter timeline.Filter) *restore {
	if len(filter.Words)+len(filter.Authors)+len(filter.Name) > 0 {
		return nil
	}
	var words []string
	for _, namespace := range filter.Namespaces {
		words = append(words, "--namespace", namespace)
	}
	for _, resource := range filter.Resources {
		words = append(words, "--kind", string(resource))
	}
	return a.restore("Restore all of these as they were at the first time", commit, words)
}

// restore returns nil for a selection that no command could show as it is.
func (a *archive) restore(title, commit string, selection []string) *restore {
	words := slices.Concat([]string{"archiver", "restore"}, selection, []string{"--commit", commit[:12], "--existing", "update"}, a.restoreFlags)
	command := shellescape.QuoteCommand(words)
	if escape.Line(command) != command || (len(selection) > 0 && strings.HasPrefix(selection[0], "-") && strings.Contains(selection[0], "/")) {
		return nil
	}
	return &restore{title, command}
}
