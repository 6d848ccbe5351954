package gcesim

import (
	"cmp"
	"net/http"
)

// Fault says what goes wrong with a request. The zero value is nothing.
type Fault struct {
	// Status, if set, refuses the request with Google's error body, and nothing
	// is applied. Reason goes in that body; unset, it is the usual one.
	Status int
	Reason string
	// DropReply closes the connection in place of the reply.
	DropReply bool
	// OperationError is the code with which an insert or a delete ends. The
	// instance of such an insert shows until then; that of a delete stays RUNNING.
	OperationError string
	// Hold keeps the operation of an insert or a delete RUNNING until it closes.
	Hold <-chan struct{}
	// Hidden keeps an insert's instance from get and list until Hold closes.
	Hidden bool
	// HoldBoot keeps an insert's guest from starting until it closes.
	HoldBoot <-chan struct{}
	// After is called between applying the request and replying, with no lock
	// held. It is not called if Status is set.
	After func()
}

var usualReasons = map[int]string{
	http.StatusBadRequest:         "invalid",
	http.StatusUnauthorized:       "authError",
	http.StatusForbidden:          "forbidden",
	http.StatusNotFound:           "notFound",
	http.StatusConflict:           "alreadyExists",
	http.StatusPreconditionFailed: "conditionNotMet",
	http.StatusTooManyRequests:    "rateLimitExceeded",
}

// Intercept has decide called for each request, after authentication and before
// it is applied. No lock is held, so decide may block or call any method, and
// may run concurrently with itself. The request is applied even if its client
// has gone meanwhile. A replayed requestId starts no operation, so it ignores
// the faults of one. nil clears it.
func (c *Cloud) Intercept(decide func(Request) Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = decide
}

func (f Fault) refusal() *refusal {
	return &refusal{
		status:  f.Status,
		reason:  cmp.Or(f.Reason, usualReasons[f.Status], "backendError"),
		message: http.StatusText(f.Status),
	}
}
