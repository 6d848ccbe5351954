package gcesim

import "slices"

// journalLimit is how many entries of each kind are kept.
const journalLimit = 200_000

// The values of Request.Verb.
const (
	verbInsert = "insert"
	verbGet    = "get"
	verbDelete = "delete"
	verbList   = "list"
	verbPoll   = "poll"
)

// Request is one call of the API.
type Request struct {
	// Verb is insert, get, delete, list or poll. It is empty for any other call.
	Verb string
	// Name is the instance's name where known, also for a poll or a call by id.
	Name      string
	RequestID string
	// Status is that of the reply, even a dropped one. Intercept sees zero.
	Status int
}

type journal struct {
	requests   recent[Request]
	violations recent[string]
	created    recent[Instance]
}

// Requests returns the last 200,000 requests, in the order they were decided.
func (c *Cloud) Requests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.journal.requests.all()
}

// ResetRequests forgets the requests, but not the violations.
func (c *Cloud) ResetRequests() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.journal.requests = nil
}

// Violations describes each request that a correct client never sends. A bad
// value that a client only passes on from its user, such as an unknown machine
// type, is refused but is no violation.
func (c *Cloud) Violations() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.journal.violations.all()
}

// Created returns the last 200,000 instances that were inserted, in order, as
// they were then and without their user data.
func (c *Cloud) Created() []Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	created := c.journal.created.all()
	for i := range created {
		created[i] = created[i].clone()
	}
	return created
}

// recordViolation needs mu.
func (c *Cloud) recordViolation(in *call, problem string) {
	violation := in.line + ": " + problem
	c.journal.violations.add(violation)
	c.opts.Log.Print("violation: ", violation)
}

// recent holds the last journalLimit entries.
type recent[T Request | Instance | string] []T

func (r *recent[T]) add(entry T) {
	if len(*r) == journalLimit {
		*r = (*r)[1:] // The next growth leaves the dropped entries behind.
	}
	*r = append(*r, entry)
}

func (r *recent[T]) all() []T { return slices.Clone(*r) }
