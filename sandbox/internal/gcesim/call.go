package gcesim

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	maxBodyBytes = 2 << 20
	zeroUUID     = "00000000-0000-0000-0000-000000000000"
)

var (
	zonalPath = regexp.MustCompile(`^/compute/v1/projects/([^/]+)/zones/([^/]+)/(instances|operations)(?:/([^/]+))?$`)
	uuidForm  = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

	verbs = map[string]string{
		"POST instances":     verbInsert,
		"GET instances":      verbList,
		"GET instances/*":    verbGet,
		"DELETE instances/*": verbDelete,
		"GET operations/*":   verbPoll,
	}
	commonParameters = []string{"alt", "prettyPrint", "fields"}
	verbParameters   = map[string][]string{
		verbInsert: {"requestId"},
		verbDelete: {"requestId"},
		verbList:   {"filter", "maxResults", "pageToken"},
	}
)

// call is a request, read in full so that it can outlive its client.
type call struct {
	Request
	// line is the method and the path.
	line          string
	project, zone string
	// target is the last part of the path: a name or an id.
	target string
	query  url.Values
	body   insertBody
	// flaw is what is wrong with the request whatever the cloud holds.
	flaw *refusal
}

// readCall fails only if the body does not arrive.
func readCall(r *http.Request) (*call, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes))
	if err != nil {
		return nil, err
	}
	in := &call{line: r.Method + " " + r.URL.Path}
	in.flaw = in.parse(r, body)
	return in, nil
}

func (in *call) parse(r *http.Request, body []byte) *refusal {
	if match := zonalPath.FindStringSubmatch(r.URL.Path); match != nil {
		in.project, in.zone, in.target = match[1], match[2], match[4]
		route := r.Method + " " + match[3]
		if in.target != "" {
			route += "/*"
		}
		in.Verb = verbs[route]
	}
	if in.Verb == "" {
		return &refusal{status: http.StatusNotFound, reason: "notFound", message: "No such method", violation: true}
	}
	if flaw := in.parseQuery(r.URL.RawQuery); flaw != nil {
		return flaw
	}
	switch {
	case in.Verb == verbInsert:
		return in.parseInsert(r.Header.Get("Content-Type"), body)
	case len(body) > 0:
		return malformed("resource", "this method takes no body")
	case in.Verb != verbList && !legalName.MatchString(in.target) && !numericID.MatchString(in.target):
		return malformed("name", "neither a legal name nor an id")
	default:
		return nil
	}
}

func (in *call) parseQuery(raw string) *refusal {
	var err error
	if in.query, err = url.ParseQuery(raw); err != nil {
		return malformed("query", err.Error())
	}
	in.RequestID = in.query.Get("requestId")
	for name, values := range in.query {
		if len(values) > 1 || !slices.Contains(commonParameters, name) && !slices.Contains(verbParameters[in.Verb], name) {
			return malformed(name, "unknown or repeated parameter")
		}
	}
	if in.query.Has("alt") && in.query.Get("alt") != "json" {
		return malformed("alt", "must be json")
	}
	if in.mutates() && (!uuidForm.MatchString(in.RequestID) || in.RequestID == zeroUUID) {
		return malformed("requestId", "must be a non-zero UUID")
	}
	return nil
}

func (in *call) parseInsert(contentType string, body []byte) *refusal {
	if !strings.HasPrefix(contentType, "application/json") {
		return malformed("Content-Type", "must be application/json")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&in.body)
	in.Name = in.body.Name
	if err != nil {
		return malformed("resource", err.Error())
	}
	if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return malformed("resource", "data follows the object")
	}
	return nil
}

func (in *call) mutates() bool { return in.Verb == verbInsert || in.Verb == verbDelete }
