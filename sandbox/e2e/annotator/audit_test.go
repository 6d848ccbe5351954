package annotator_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
)

// requests counts calls by verb and resource, such as "patch nodes".
type requests map[string]int

// requests returns every call that the fixture's user has made on single Nodes and Events.
func (f *fixture) requests() requests {
	f.t.Helper()
	log, err := os.ReadFile(auditLog)
	must(f.t, err)
	made := requests{}
	// Another test's entry may be half written.
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var entry struct {
			Verb      string
			User      struct{ Username string }
			ObjectRef struct{ Resource string }
		}
		must(f.t, json.Unmarshal(line, &entry))
		if entry.User.Username == f.name {
			made[entry.Verb+" "+entry.ObjectRef.Resource]++
		}
	}
	return made
}

func (f *fixture) wantRequests(want requests) {
	f.t.Helper()
	if got := f.requests(); !maps.Equal(got, want) {
		f.t.Errorf("requests = %v, want %v", got, want)
	}
}
