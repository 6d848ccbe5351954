package watcher

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// manager is whose an entry of metadata.managedFields is, and when it last took or changed a field.
type manager struct {
	Name        string `json:"manager"`
	Operation   string `json:"operation"`
	APIVersion  string `json:"apiVersion"`
	Subresource string `json:"subresource"`
	// Time is in whole seconds. A write to the scale subresource leaves none.
	Time string `json:"time"`
}

type managedEntry struct {
	manager
	Fields jsontext.Value `json:"fieldsV1"`
}

// nobody holds the names under which the API server keeps fields whose owner it does not know.
var nobody = []string{"", "unknown", "ancient-changes", "before-first-apply"}

func readManaged(managedFields []byte) (entries []managedEntry) {
	if json.Unmarshal(managedFields, &entries, lenient) != nil {
		return nil
	}
	return entries
}

func managersOf(entries []managedEntry) []manager {
	managers := make([]manager, len(entries))
	for i, entry := range entries {
		managers[i] = entry.manager
	}
	return managers
}

func programs(managers []manager) (names []string) {
	for _, m := range managers {
		if !slices.Contains(nobody, m.Name) {
			names = append(names, m.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// lastWritten returns the latest time of the entries. Every listed object pays for it, so it decodes nothing:
// in a field's name the quotes would be escaped.
func lastWritten(managedFields []byte) uint32 {
	var latest []byte
	for found := true; found; {
		if _, managedFields, found = bytes.Cut(managedFields, []byte(`"time":"`)); found {
			if text, _, _ := bytes.Cut(managedFields, []byte(`"`)); bytes.Compare(text, latest) > 0 {
				latest = text
			}
		}
	}
	return seconds(string(latest))
}

func seconds(text string) uint32 {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return uint32(at.Unix())
	}
	return 0
}

// movedSince returns the managers whose entries are newer than the version that had those before, which may be unknown.
func movedSince(written uint32, before, after []manager) (moved []manager) {
	for _, m := range after {
		if at := seconds(m.Time); at > written || (before != nil && (at == written || m.Time == "") && !slices.Contains(before, m)) {
			moved = append(moved, m)
		}
	}
	return moved
}

// fieldSet is a tree of the steps to owned fields: "f:name", and in a list "k:{key}", "v:value" or "i:index".
type fieldSet map[string]fieldSet

type owner struct {
	manager
	fields fieldSet
}

// ownersOfChanges returns the programs that own what is new or different in a version. A removal has no owner.
func ownersOfChanges(before, after []byte, entries []managedEntry, applying rules) []string {
	var was, is any
	if json.Unmarshal(before, &was, lenient) != nil || json.Unmarshal(after, &is, lenient) != nil {
		return nil
	}
	owners := make([]owner, len(entries))
	for i, entry := range entries {
		owners[i].manager = entry.manager
		_ = json.Unmarshal(entry.Fields, &owners[i].fields, lenient) // Then it owns nothing.
	}
	return programs(changedBelow(owners, was, is, applying))
}

// changedBelow returns those that own a changed part of the value, or nil if nobody owns any part.
func changedBelow(owners []owner, before, after any, applying rules) (changed []manager) {
	byStep := map[string][]owner{}
	for _, o := range owners {
		for step, fields := range o.fields {
			if step != "." {
				byStep[step] = append(byStep[step], owner{o.manager, fields})
			}
		}
	}
	if len(byStep) == 0 {
		return nil
	}
	changed = []manager{}
	was, is := parts{value: before}, parts{value: after}
	for step, owners := range byStep {
		within := applying
		if name, isField := strings.CutPrefix(step, "f:"); isField {
			if applying[name] == ignore {
				continue
			}
			within, _ = applying[name].(rules)
		}
		before, after := was.at(step), is.at(step)
		if !adds(before, after) {
			continue
		}
		below := changedBelow(owners, before, after, within)
		if changed = append(changed, below...); below == nil {
			for _, o := range owners {
				changed = append(changed, o.manager)
			}
		}
	}
	return changed
}

// adds reports whether a value has anything that it did not have before.
func adds(before, after any) bool {
	was, wasMap := before.(map[string]any)
	is, isMap := after.(map[string]any)
	if !wasMap || !isMap {
		return after != nil && !reflect.DeepEqual(before, after)
	}
	for name, value := range is {
		if adds(was[name], value) {
			return true
		}
	}
	return false
}

// parts finds those of a value. It indexes a list once, so that a long one costs no more than its length.
type parts struct {
	value any
	index map[string]any
}

func (p *parts) at(step string) any {
	kind, name, _ := strings.Cut(step, ":")
	fields, _ := p.value.(map[string]any)
	list, _ := p.value.([]any)
	switch position, err := strconv.Atoi(name); {
	case kind == "f":
		return fields[name]
	case kind == "i" && err == nil && position >= 0 && position < len(list):
		return list[position]
	}
	var wanted any
	if json.Unmarshal([]byte(name), &wanted, lenient) != nil {
		return nil
	}
	key, _ := wanted.(map[string]any)
	if p.index == nil {
		p.index = map[string]any{}
		for _, member := range list {
			p.index[canonical(keyOf(member, key))] = member
		}
	}
	return p.index[canonical(wanted)]
}

// keyOf returns those fields of a list's member that the key has. A member of a set is its own key.
func keyOf(member any, key map[string]any) any {
	fields, isMap := member.(map[string]any)
	if !isMap || key == nil {
		return member
	}
	own := map[string]any{}
	for name := range key {
		own[name] = fields[name]
	}
	return own
}

func canonical(value any) string {
	text, _ := json.Marshal(value, lenient, json.Deterministic(true)) // It came from JSON.
	return string(text)
}
