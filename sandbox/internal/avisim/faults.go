package avisim

import (
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Fault says what goes wrong with a request. The zero value is nothing.
type Fault struct {
	// Status, if set, refuses the request, and nothing is applied.
	Status int
	// Body and RetryAfter go with Status, exactly as given.
	Body       string
	RetryAfter string
	// DropReply closes the connection in place of the reply.
	DropReply bool
	// After is called between applying the request and replying, with no lock
	// held. It is not called if Status is set.
	After func()
}

// Intercept has decide called for each request, after authentication and before
// it is applied. No lock is held, so decide may block or call any method, and
// may run concurrently with itself. nil clears it.
func (c *Controller) Intercept(decide func(Request) Fault) {
	c.faults.mu.Lock()
	defer c.faults.mu.Unlock()
	c.faults.intercept = decide
}

// standingFault is the body of POST /sim/fault.
type standingFault struct {
	// Method and Kind match every request if unset.
	Method    string `json:"method"`
	Kind      string `json:"kind"`
	Status    int    `json:"status"`
	Body      string `json:"body"`
	DropReply bool   `json:"drop_reply"`
	// Count is how many requests it spoils. Unset, it lasts until cleared.
	Count int `json:"count"`
}

type faults struct {
	mu        sync.Mutex
	intercept func(Request) Fault
	standing  []standingFault
}

func (f *faults) add(fault standingFault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.standing = append(f.standing, fault)
}

func (f *faults) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.standing = nil
}

func (f *faults) decide(r Request) Fault {
	f.mu.Lock()
	fault, found := f.takeStanding(r)
	intercept := f.intercept
	f.mu.Unlock()
	if found || intercept == nil {
		return fault
	}
	return intercept(r)
}

func (f *faults) takeStanding(r Request) (Fault, bool) {
	for i, s := range f.standing {
		if s.Method != "" && !strings.EqualFold(s.Method, r.Method) || s.Kind != "" && s.Kind != r.Kind {
			continue
		}
		if s.Count == 1 {
			f.standing = slices.Delete(f.standing, i, i+1)
		} else if s.Count > 1 {
			f.standing[i].Count--
		}
		return Fault{Status: s.Status, Body: s.Body, DropReply: s.DropReply}, true
	}
	return Fault{}, false
}

func (f Fault) reply() reply {
	r := reply{status: f.Status, body: []byte(f.Body), retryAfter: f.RetryAfter}
	if f.Body == "" {
		r.body = document{"error": http.StatusText(f.Status)}.encode()
	}
	return r
}
