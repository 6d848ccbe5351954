package event

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// HeaderWrite has a value for each write that an event stands for, oldest first.
	HeaderWrite = "Switchyard-Write"
	// HeaderEarlier, on a change of the status, repeats the object's last other writes. A rollout
	// changes the status so often that the versions which began it are soon off the stream.
	HeaderEarlier = "Switchyard-Earlier"
)

// Action says what a write did to its object.
type Action string

// The actions. A reader must expect others.
const (
	Created Action = "created"
	Updated Action = "updated"
	// StatusUpdated changed nothing but the status subresource.
	StatusUpdated Action = "status"
	Deleted       Action = "deleted"
	// Found is no write: the watcher has begun to follow an object that was there already.
	Found Action = "found"
)

// Author is who made a write, as far as that is known.
type Author struct {
	// Via names the programs that own the changed fields. A client may claim any name.
	Via []string `json:"via,omitempty"`
	// User signed in, and acted as As if that is set. Only audit events tell them.
	User string `json:"user,omitempty"`
	As   string `json:"as,omitempty"`
	// Probable says that the user was matched by the object's name and the time alone.
	Probable bool `json:"probable,omitempty"`
}

// Known reports whether anything is.
func (a Author) Known() bool { return len(a.Via) > 0 || a.User != "" }

// String returns a phrase such as "by alice via kubectl-edit", or "unknown".
func (a Author) String() string {
	var words []string
	if a.Probable {
		words = append(words, "probably")
	}
	if a.User != "" {
		words = append(words, "by", a.User)
	}
	if a.As != "" {
		words = append(words, "as", a.As)
	}
	if len(a.Via) > 0 {
		words = append(words, "via", strings.Join(a.Via, ", "))
	}
	return cmp.Or(strings.Join(words, " "), "unknown")
}

// Authors returns the phrases of several, or "unknown".
func Authors(authors []Author) string {
	phrases := make([]string, len(authors))
	for i, author := range authors {
		phrases[i] = author.String()
	}
	return cmp.Or(strings.Join(phrases, "; "), Author{}.String())
}

// Write is one change of an object.
type Write struct {
	Action Action `json:"action"`
	// UID and ResourceVersion are those that the write left. Either may be empty.
	UID             string    `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	Observed        time.Time `json:"observed"`
	// Merged says that it comes from a list, and so may stand for several. No one user has made it.
	Merged bool `json:"merged,omitempty"`
	Author
}

// Header returns the write as a value of [HeaderWrite]: its action, its version and its programs.
func (w Write) Header() string {
	words := []string{string(w.Action)}
	if w.Action != Found {
		words = append(words, escapeOr(w.ResourceVersion, noVersion))
	}
	if w.Merged {
		words[len(words)-1] += merged
	}
	for _, program := range w.Via {
		words = append(words, escape(program))
	}
	return strings.Join(words, " ")
}

// EarlierHeader returns it as a value of [HeaderEarlier], which starts with its time in Unix milliseconds.
func (w Write) EarlierHeader() string {
	return strconv.FormatInt(w.Observed.UnixMilli(), 10) + " " + w.Header()
}

// These are spelled so in a version's place.
const noVersion, merged = "-", "+"

func parseWrite(value string) Write {
	action, rest, _ := strings.Cut(value, " ")
	write := Write{Action: Action(action)}
	for i, word := range strings.Fields(rest) {
		if i == 0 {
			word, write.Merged = strings.CutSuffix(word, merged)
		}
		if text, err := url.PathUnescape(word); err == nil && i > 0 {
			write.Via = append(write.Via, text)
		} else if i == 0 && word != noVersion {
			write.ResourceVersion = text
		}
	}
	return write
}

// EarlierWrites reads those that an event's headers repeat, oldest first. They have no users.
func EarlierWrites(header map[string][]string) (writes []Write) {
	for _, value := range header[HeaderEarlier] {
		when, rest, _ := strings.Cut(value, " ")
		if milliseconds, err := strconv.ParseInt(when, 10, 64); err == nil {
			write := parseWrite(rest)
			write.UID, write.Observed = first(header, HeaderUID), time.UnixMilli(milliseconds).UTC()
			writes = append(writes, write)
		}
	}
	return writes
}

// Is reports whether two writes to one object are the same.
func (w Write) Is(other Write) bool {
	return w.Action == other.Action && w.ResourceVersion == other.ResourceVersion && w.UID == other.UID
}

// Writes reads them from an event's headers. They have no users. An upsert
// or a tombstone that names none stands for one by an unknown author.
func Writes(header map[string][]string) (writes []Write) {
	for _, value := range header[HeaderWrite] {
		writes = append(writes, parseWrite(value))
	}
	if implied := impliedActions[Change(first(header, HeaderChange))]; len(writes) == 0 && implied != "" {
		writes = []Write{{Action: implied, ResourceVersion: first(header, HeaderResourceVersion)}}
	}
	uid := first(header, HeaderUID)
	observed, _ := time.Parse(time.RFC3339Nano, first(header, HeaderObserved)) // Decode reports that.
	for i := range slices.Backward(writes) {
		if writes[i].UID, writes[i].Observed = uid, observed; writes[i].Action == Created {
			uid = "" // What came before was another life.
		}
	}
	return writes
}

var impliedActions = map[Change]Action{Upsert: Updated, Delete: Deleted}
