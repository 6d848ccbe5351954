package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

const (
	// maxUserBytes is far above any real name.
	maxUserBytes = 512
	// deletionSlack allows for a deletion's time being in whole seconds.
	deletionSlack = time.Second
)

// errMalformed stands for the decoder's own errors, which may quote a body.
var errMalformed = errors.New("the body is not an audit.k8s.io/v1 EventList")

// auditEvent has what is read of one. Nothing of its bodies is kept but the object's identity.
type auditEvent struct {
	Stage      string `json:"stage"`
	RequestURI string `json:"requestURI"`
	Verb       string `json:"verb"`
	User       user   `json:"user"`
	As         user   `json:"impersonatedUser"`
	Object     struct {
		APIGroup        string `json:"apiGroup"`
		Resource        string `json:"resource"`
		Subresource     string `json:"subresource"`
		Namespace       string `json:"namespace"`
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion"`
	} `json:"objectRef"`
	Status    status         `json:"responseStatus"`
	Request   jsontext.Value `json:"requestObject"`
	Response  jsontext.Value `json:"responseObject"`
	Received  time.Time      `json:"requestReceivedTimestamp"`
	Completed time.Time      `json:"stageTimestamp"`
}

type user struct {
	Name string `json:"username"`
}

type status struct {
	Code    int `json:"code"`
	Details struct {
		UID string `json:"uid"`
	} `json:"details"`
}

type response struct {
	Metadata struct {
		Namespace       string `json:"namespace"`
		Name            string `json:"name"`
		UID             string `json:"uid"`
		ResourceVersion string `json:"resourceVersion"`
		// Deleting, less Grace, is when the deletion began.
		Deleting time.Time `json:"deletionTimestamp"`
		Grace    int       `json:"deletionGracePeriodSeconds"`
	} `json:"metadata"`
}

// record is a request about one object.
type record struct {
	key event.Key
	protocol.Request
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decode holds one event at a time.
func decode(body io.Reader) (records []record, _ error) {
	var list struct {
		APIVersion string     `json:"apiVersion"`
		Items      []struct{} `json:"items"`
	}
	each := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *struct{}) error {
		var e auditEvent
		err := json.UnmarshalDecode(decoder, &e, json.WithUnmarshalers(nil))
		records = append(records, e.records()...)
		return err
	})
	err := json.UnmarshalRead(body, &list, lenient, json.WithUnmarshalers(each))
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, fmt.Errorf("the body has over %d MiB: lower --audit-webhook-batch-max-size", tooLarge.Limit>>20)
	}
	if err != nil || list.APIVersion != "audit.k8s.io/v1" {
		return nil, errMalformed
	}
	return records, nil
}

// action returns "" unless the request may have changed an object.
func (e auditEvent) action() event.Action {
	_, query, _ := strings.Cut(e.RequestURI, "?")
	options, _ := url.ParseQuery(query) // The API server ignores what it cannot parse, too.
	writes := e.Verb == "create" || e.Verb == "update" || e.Verb == "patch"
	switch subresource := e.Object.Subresource; {
	case e.Stage != "ResponseComplete", e.Status.Code/100 != 2, e.User.Name == "", e.Object.Resource == "", options.Has("dryRun"):
		return ""
	case subresource == "" && (e.Verb == "delete" || e.Verb == "deletecollection"), subresource == "eviction" && writes:
		if e.onlyTriesToDelete() {
			return ""
		}
		return event.Deleted
	case !writes, slices.Contains([]string{"exec", "attach", "portforward", "proxy", "token"}, subresource):
		return ""
	case subresource == "status":
		return event.StatusUpdated
	case subresource == "" && (e.Verb == "create" || e.Status.Code == http.StatusCreated):
		return event.Created
	}
	return event.Updated
}

// onlyTriesToDelete finds a dry run in a delete's options, which clients send as the body or in an Eviction.
func (e auditEvent) onlyTriesToDelete() bool {
	type options struct {
		DryRun []string `json:"dryRun"`
	}
	var body struct {
		options
		OfEviction options `json:"deleteOptions"`
	}
	_ = json.Unmarshal(e.Request, &body, lenient) // There need be none.
	return len(body.DryRun)+len(body.OfEviction.DryRun) > 0
}

func (e auditEvent) records() (records []record) {
	action := e.action()
	if action == "" {
		return nil
	}
	var answer struct {
		response
		Items []response `json:"items"`
	}
	if e.Verb == "deletecollection" {
		_ = json.Unmarshal(e.Response, &answer, lenient) // Then it names no object.
	} else {
		_ = json.Unmarshal(e.Response, &answer.response, lenient) // The policy may leave it out.
		answer.Items = []response{answer.response}
	}
	for _, item := range answer.Items {
		object := item.Metadata
		r := record{
			key: event.Key{Resource: event.NewResource(e.Object.APIGroup, e.Object.Resource), Namespace: e.Object.Namespace, Name: cmp.Or(object.Name, e.Object.Name)},
			Request: protocol.Request{
				Action: action, UID: cmp.Or(object.UID, e.Status.Details.UID), ResourceVersion: object.ResourceVersion,
				User: protocol.Clip(e.User.Name, maxUserBytes), As: protocol.Clip(e.As.Name, maxUserBytes), Received: e.Received, Completed: e.Completed,
			},
		}
		// The API server puts a Namespace into itself.
		if r.key.Resource == "namespaces" {
			r.key.Namespace = ""
		}
		if action == event.Deleted && object.Deleting.IsZero() {
			r.ResourceVersion = "" // That version is someone else's.
		}
		unchanged := action != event.Deleted && r.ResourceVersion != "" && r.ResourceVersion == e.Object.ResourceVersion
		began := object.Deleting.Add(-time.Duration(object.Grace) * time.Second)
		repeated := action == event.Deleted && !object.Deleting.IsZero() && e.Received.Sub(began) > deletionSlack
		if r.key.Name != "" && !unchanged && !repeated {
			records = append(records, r)
		}
	}
	return records
}
