package avisim

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// A sandbox may run for days.
const (
	keptRequests   = 200_000
	keptViolations = 1000
)

// Request describes a request to the API, without its body.
type Request struct {
	// Kind is "pool", "login", "initial-data" and so on. Name is the object's,
	// from the body or from the stored object; a list has none.
	Method, Kind, Name, Tenant string
	Query                      url.Values
	// Status is that of the reply, even a dropped one. Intercept sees 0.
	Status int
	// At is when the request arrived, before any delay.
	At time.Time

	collection bool
}

// IsWrite reports whether the request is a POST, PUT, PATCH or DELETE under /api/.
func (r Request) IsWrite() bool {
	return isWriteMethod(r.Method) && r.Kind != kindLogin && r.Kind != kindLogout
}

// IsList reports whether the request reads a collection, filtered or not.
func (r Request) IsList() bool { return r.Method == http.MethodGet && r.collection }

func isWriteMethod(method string) bool {
	return slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, method)
}

// Requests returns the last 200,000 requests, in the order they were answered.
func (c *Controller) Requests() []Request {
	j := &c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Concat(j.requests[j.oldest:], j.requests[:j.oldest])
}

// ResetRequests forgets the requests, but not the violations.
func (c *Controller) ResetRequests() {
	j := &c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.requests, j.oldest = nil, 0
}

// Violations describes the first 1,000 requests that a correct client would
// never have sent. A refusal that a race or a user's input can cause is not one.
func (c *Controller) Violations() []string {
	j := &c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.violations)
}

type journal struct {
	mu         sync.Mutex
	requests   []Request // A ring once it is full.
	oldest     int
	violations []string
}

func (j *journal) record(r Request) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.requests) < keptRequests {
		j.requests = append(j.requests, r)
		return
	}
	j.requests[j.oldest] = r
	j.oldest = (j.oldest + 1) % keptRequests
}

func (j *journal) recordViolation(r Request, message string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.violations) < keptViolations {
		subject := strings.TrimSpace(r.Kind + " " + r.Name)
		j.violations = append(j.violations, fmt.Sprintf("%s %s: %s", r.Method, subject, message))
	}
}
