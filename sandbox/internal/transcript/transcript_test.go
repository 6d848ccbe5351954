package transcript_test

import (
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/transcript"
)

func TestOnlyWhatVariesMayDiffer(t *testing.T) {
	const shown = "2026-03-01 09:30:12 +0100  commit 1a2b3c4\n  updated (4s)\n...\n3 created\n"
	for output, want := range map[string]bool{
		"2027-01-01 00:00:00 +0000 commit abcdef0 updated (1m2s) a b 3 created": true,
		"2027-01-01 00:00:00 +0000 commit abcdef0 deleted (4s) 3 created":       false,
		"2027-01-01 00:00:00 +0000 commit abcdef0 updated (4s) 4 created":       false,
		"2027-01-01 00:00:00 +0000 commit abcdef0 updated (4s) 3 created more":  false,
		"": false,
	} {
		if transcript.Matches(shown, output) != want {
			t.Errorf("%q: want %v", output, want)
		}
	}
}
