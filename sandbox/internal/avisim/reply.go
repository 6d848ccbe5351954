package avisim

import (
	"errors"
	"fmt"
	"net/http"
)

// refusal is an error with the status that reports it.
type refusal struct {
	status  int
	message string
	// violation is set if neither a race nor a user's input excuses the client.
	violation bool
	// plain sends the message bare, although the reply is labelled JSON.
	plain bool
}

func (r *refusal) Error() string { return r.message }

// refuse turns down a request that a correct client may send.
func refuse(status int, format string, args ...any) error {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

// violate turns down a request that a correct client never sends.
func violate(status int, format string, args ...any) error {
	return &refusal{status: status, message: fmt.Sprintf(format, args...), violation: true}
}

// invalid is the usual violation, a 400.
func invalid(format string, args ...any) error {
	return violate(http.StatusBadRequest, format, args...)
}

func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return &refusal{status: http.StatusInternalServerError, message: err.Error()}
}

type reply struct {
	status     int
	body       []byte
	retryAfter string
}

func replyWith(status int, body document) reply { return reply{status: status, body: body.encode()} }

func (r *refusal) reply() reply {
	switch {
	case r.plain:
		return reply{status: r.status, body: []byte(r.message)}
	case r.status == http.StatusUnauthorized:
		return replyWith(r.status, document{"detail": r.message})
	}
	return replyWith(r.status, document{"error": r.message})
}

func (r reply) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	if r.retryAfter != "" {
		w.Header().Set("Retry-After", r.retryAfter)
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // The client may have gone.
}
