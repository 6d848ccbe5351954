package credential

import (
	"slices"
	"strconv"
	"strings"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

// step leads to a member of a map, by its key, or of a list, whose key is its name if it has one.
type step struct {
	key           string
	inList        bool
	index, length int
}

// Scalar is a string, or a number as JSON writes it.
type Scalar struct {
	Text     string
	IsNumber bool
}

func scalarOf(member any) (s Scalar, ok bool) {
	switch member := member.(type) {
	case string:
		return Scalar{Text: member}, true
	case int64:
		return Scalar{strconv.FormatInt(member, 10), true}, true
	case float64:
		return Scalar{strconv.FormatFloat(member, 'f', -1, 64), true}, true
	}
	return s, false
}

// member is the inverse of scalarOf.
func (s Scalar) member() any {
	if !s.IsNumber {
		return s.Text
	}
	if whole, err := strconv.ParseInt(s.Text, 10, 64); err == nil {
		return whole
	}
	number, _ := strconv.ParseFloat(s.Text, 64) // scalarOf wrote it.
	return number
}

// value is a scalar in an object. Its steps last only as long as the visit, unless they are cloned.
type value struct {
	Scalar
	steps  []step
	holder any
}

func (v value) set(text string) { v.put(Scalar{Text: text}) }

func (v value) put(s Scalar) {
	switch last := v.steps[len(v.steps)-1]; holder := v.holder.(type) {
	case manifest.Object:
		holder[last.key] = s.member()
	case []any:
		holder[last.index] = s.member()
	}
}

func walk(object manifest.Object, visit func(value)) {
	var (
		steps   []step
		descend func(holder, member any, s step)
	)
	descend = func(holder, member any, s step) {
		steps = append(steps, s)
		switch member := member.(type) {
		case manifest.Object:
			for key, inner := range member {
				descend(member, inner, step{key: key})
			}
		case []any:
			for i, inner := range member {
				descend(member, inner, step{nameOf(inner), true, i, len(member)})
			}
		default:
			if scalar, ok := scalarOf(member); ok {
				visit(value{scalar, steps, holder})
			}
		}
		steps = steps[:len(steps)-1]
	}
	for key, member := range object {
		descend(object, member, step{key: key})
	}
}

func nameOf(member any) string {
	named, _ := member.(manifest.Object)
	return manifest.String(named, "name")
}

// in returns the scalar at the value's place in another version of its object.
func (v value) in(object manifest.Object) (Scalar, bool) {
	var at any = object
	for _, s := range v.steps {
		mapping, _ := at.(manifest.Object)
		list, _ := at.([]any)
		switch at = nil; {
		case !s.inList:
			at = mapping[s.key]
		case len(list) == s.length && nameOf(list[s.index]) == s.key: // In a list that has changed, an index means nothing.
			at = list[s.index]
		case s.key != "":
			if i := slices.IndexFunc(list, func(member any) bool { return nameOf(member) == s.key }); i >= 0 {
				at = list[i]
			}
		}
	}
	return scalarOf(at)
}

// followsTheSame is false for an argument that comes after another flag in the other version.
func (v value) followsTheSame(object manifest.Object) bool {
	list, inList := v.holder.([]any)
	last := len(v.steps) - 1
	if !inList || v.steps[last].index == 0 {
		return true
	}
	v.steps = slices.Clone(v.steps)
	v.steps[last].index--
	previous, _ := v.in(object)
	own, isScalar := scalarOf(list[v.steps[last].index])
	return isScalar && own == previous
}

// path has dots between keys, and gives a list's member by its name or else its index.
func (v value) path() string {
	parts := make([]string, len(v.steps))
	for i, s := range v.steps {
		if parts[i] = s.key; s.inList && s.key == "" {
			parts[i] = strconv.Itoa(s.index)
		}
	}
	return strings.Join(parts, ".")
}
