package avi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

const maxMessageLength = 400

// Error is a reply that says no.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("Avi answered %d: %s", e.Status, e.Message) }

// newError reads a body, which may be one of two JSON forms or plain text.
func newError(status int, body []byte) *Error {
	var reply struct{ Error, Detail string }
	_ = json.Unmarshal(body, &reply)
	message := strings.Join(strings.Fields(cmp.Or(reply.Error, reply.Detail, string(body), http.StatusText(status))), " ")
	if before, _, quotesPEM := strings.Cut(message, "-----BEGIN"); quotesPEM {
		message = before + "(PEM left out)"
	}
	if len(message) > maxMessageLength {
		message = strings.ToValidUTF8(message[:maxMessageLength], "") + "…"
	}
	return &Error{Status: status, Message: message}
}

// Failure says what to do about an error. The controller has no error codes, so
// some can be told only by their text.
type Failure int

const (
	// Uncertain is a request that may have been applied. Read again.
	Uncertain Failure = iota
	// Outdated is a request that rested on an old read. Read again.
	Outdated
	// InUse is a delete of something that another object refers to.
	InUse
	// Transient may pass without any change to the request.
	Transient
	// Invalid is a request that will never be accepted.
	Invalid
)

// Classify returns the kind of failure.
func Classify(err error) Failure {
	if _, unsent := errors.AsType[*unsentError](err); unsent {
		return Transient
	}
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		return Uncertain
	}
	says := func(text string) bool { return strings.Contains(strings.ToLower(refusal.Message), text) }
	switch status := refusal.Status; {
	case says("is referred by"):
		return InUse
	case status == http.StatusNotFound, status == http.StatusConflict, status == http.StatusPreconditionFailed, says("object not found"):
		return Outdated
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return Uncertain
	case status == http.StatusBadRequest && !says("no available free ips") && !says("in use"):
		return Invalid
	}
	return Transient
}

// HasStatus reports whether the error is a reply with that status.
func HasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == status
}

// unsentError is a failure before the request, such as of the login.
type unsentError struct{ error }

func (e *unsentError) Unwrap() error { return e.error }
