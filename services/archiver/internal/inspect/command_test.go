package inspect

import (
	"testing"

	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
)

func TestShortHashIsNotTakenForAnAge(t *testing.T) {
	for text, isCommit := range map[string]bool{"12d345d": true, "001234d": true, "1a2b": true, "HEAD~2": true, "30d": false, "1d12h30m": false} {
		var version gitstore.Version
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		addVersionFlag(flags, &version, "since", "")
		if err := flags.Set("since", text); err != nil || (version.Commit == text) != isCommit || version.At.IsZero() != isCommit {
			t.Errorf("%s gave %+v, %v", text, version, err)
		}
	}
}
