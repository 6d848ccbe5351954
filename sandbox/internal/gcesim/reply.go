package gcesim

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// resource is the body of a reply. It shares nothing that may change, so it can
// be encoded with no lock held.
type resource interface{ httpStatus() int }

// success is embedded in every body but an error's.
type success struct{}

func (success) httpStatus() int { return http.StatusOK }

// refusal is an immediate error.
type refusal struct {
	status          int
	reason, message string
	// violation marks the client's own mistake, as against its user's.
	violation bool
}

func refuse(status int, message string) *refusal {
	return &refusal{status: status, reason: usualReasons[status], message: message}
}

// invalid refuses a value that a correct client may pass on from its user.
func invalid(field, value string) *refusal {
	return refuse(http.StatusBadRequest, fmt.Sprintf("Invalid value for field '%s': '%s'", field, value))
}

// malformed refuses what a correct client never sends.
func malformed(field, problem string) *refusal {
	r := refuse(http.StatusBadRequest, fmt.Sprintf("Invalid value for field '%s': %s", field, problem))
	r.violation = true
	return r
}

func notFound(zone, collection, name string) *refusal {
	return refuse(http.StatusNotFound,
		fmt.Sprintf("The resource 'projects/%s/zones/%s/%s/%s' was not found", Project, zone, collection, name))
}

func (r *refusal) httpStatus() int { return r.status }

// MarshalJSON returns Google's error body.
func (r *refusal) MarshalJSON() ([]byte, error) {
	type detail struct {
		Domain  string `json:"domain"`
		Reason  string `json:"reason"`
		Message string `json:"message"`
	}
	type body struct {
		Code    int      `json:"code"`
		Message string   `json:"message"`
		Errors  []detail `json:"errors"`
	}
	return json.Marshal(map[string]body{"error": {r.status, r.message, []detail{{"global", r.reason, r.message}}}})
}

func send(w http.ResponseWriter, body resource) {
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.WriteHeader(body.httpStatus())
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}
