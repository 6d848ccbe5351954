package protocol

import "time"

// Report is what a process says of itself at a roll call.
type Report struct {
	// Replica is its name in the lease table, if it has joined.
	Replica string `json:"replica"`
	Version string `json:"version"`
	// Unready holds the lines of /readyz, each a part and its problem.
	Unready []string `json:"unready,omitempty"`
	// Checks names the parts that stand for its target.
	Checks []string `json:"checks,omitempty"`
	// Working counts the partitions that it works on. It may hold others that it cannot load.
	Working int `json:"working,omitempty"`
	// Oldest is the age of its oldest work that is not done, and OldestUnstuck leaves out the stuck keys.
	Oldest        time.Duration `json:"oldest,omitempty"`
	OldestUnstuck time.Duration `json:"oldestUnstuck,omitempty"`
	// Latencies are those of its latest changes, from the watcher seeing them until they were done.
	Latencies []time.Duration `json:"latencies,omitempty"`
	Findings  []Finding       `json:"findings,omitempty"`
}

// Finding has the fields of reconcile.Finding.
type Finding struct {
	Text     string    `json:"text"`
	Count    int       `json:"count,omitempty"`
	Examples []string  `json:"examples,omitempty"`
	Time     time.Time `json:"time,omitzero"`
	Alert    string    `json:"alert,omitempty"`
}

// MaxExamples is the most that a finding names.
const MaxExamples = 5

// AlertSweepFailing is that of the finding that a replica cannot list its target.
const AlertSweepFailing = "SwitchyardSweepFailing"
