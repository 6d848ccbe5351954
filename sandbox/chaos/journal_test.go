package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
)

// wakeSlack is how long a thawed process may take to find that its lease has lapsed.
const wakeSlack = 100 * time.Millisecond

// journal is what the witness's replicas have noted.
type journal struct {
	runs   []check.Run
	stalls []check.Freeze
	// seen holds the version or the delete that each run was given, and done that of each key's last
	// success, unless the key was reported absent since.
	seen []check.Write
	done check.Versions
}

func (r *rig) readJournal() (journal, error) {
	j := journal{done: check.Versions{}}
	text, err := os.ReadFile(filepath.Join(r.dir, "witness.journal"))
	if err != nil {
		return j, err
	}
	open, lastRead := map[check.Run]int{}, map[string]time.Time{}
	for line := range strings.Lines(string(text)) {
		var nanoseconds, number int64
		var process, what, name string
		if !strings.HasSuffix(line, "\n") {
			break // It is being written.
		}
		if _, err := fmt.Sscan(line, &nanoseconds, &process, &what, &name, &number); err != nil {
			return j, fmt.Errorf("the witness wrote %q: %w", line, err)
		}
		switch at := time.Unix(0, nanoseconds); what {
		case "began":
			run := check.Run{Process: process, Name: name, Began: at}
			open[run], j.runs = len(j.runs), append(j.runs, run)
			j.seen = append(j.seen, check.Write{Service: witness, Target: sightings.name, Name: name, Version: int(number), At: at})
		case "ended":
			j.runs[open[check.Run{Process: process, Name: name, Began: time.Unix(0, number)}]].Ended = at
		case "gone":
			j.seen = append(j.seen, check.Write{Service: witness, Target: sightings.name, Name: name, Removed: true, At: at})
			fallthrough
		case "did":
			if at.Before(lastRead[name]) {
				break // The witness has no sweep to mend a thawed replica's late note.
			}
			if j.done[name], lastRead[name] = int(number), at; number == check.Unversioned {
				delete(j.done, name) // It is gone, or not the workload's.
			}
		case "thawed":
			j.stalls = append(j.stalls, check.Freeze{Who: process, From: time.Unix(0, number), To: at.Add(wakeSlack)})
		}
	}
	return j, nil
}
