package avisim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
)

// node is a value in a JSON tree: a document, a []node, a string, a json.Number,
// a bool or nil. In a stored document, a reference is the *object itself.
type node = any

// document is a JSON object. Its accessors read a field that is absent or of
// another type as the zero value.
type document map[string]node

func parseDocument(data []byte) (document, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var root node
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	doc, ok := withDocuments(root).(document)
	if _, err := decoder.Token(); !ok || !errors.Is(err, io.EOF) {
		return nil, errors.New("not a single JSON object")
	}
	return doc, nil
}

func withDocuments(n node) node {
	switch n := n.(type) {
	case map[string]node:
		for key, value := range n {
			n[key] = withDocuments(value)
		}
		return document(n)
	case []node:
		for i, item := range n {
			n[i] = withDocuments(item)
		}
	}
	return n
}

func field[T any](d document, key string) T {
	value, _ := d[key].(T)
	return value
}

func itemsOf[T any](d document, key string) []T {
	var items []T
	for _, item := range d.list(key) {
		if item, ok := item.(T); ok {
			items = append(items, item)
		}
	}
	return items
}

func (d document) has(key string) bool            { return d[key] != nil }
func (d document) text(key string) string         { return field[string](d, key) }
func (d document) flag(key string) bool           { return field[bool](d, key) }
func (d document) number(key string) int          { return toInt(field[json.Number](d, key)) }
func (d document) child(key string) document      { return field[document](d, key) }
func (d document) target(key string) *object      { return field[*object](d, key) }
func (d document) list(key string) []node         { return field[[]node](d, key) }
func (d document) texts(key string) []string      { return itemsOf[string](d, key) }
func (d document) children(key string) []document { return itemsOf[document](d, key) }
func (d document) targets(key string) []*object   { return itemsOf[*object](d, key) }

func (d document) listsNumber(key string, want int) bool {
	return slices.ContainsFunc(itemsOf[json.Number](d, key), func(n json.Number) bool { return toInt(n) == want })
}

// inIndexOrder returns a list of rules or policies in the order that they run.
func (d document) inIndexOrder(key string) []document {
	items := d.children(key)
	slices.SortFunc(items, func(a, b document) int { return cmp.Compare(a.number("index"), b.number("index")) })
	return items
}

// fill sets each field that d lacks. It leaves an absent document absent.
func (d document) fill(defaults document) {
	for key, value := range defaults {
		if d != nil && !d.has(key) {
			d[key] = value
		}
	}
}

// rewrite copies d without its nulls, passing every other leaf, with the name of
// the field that holds it, through change.
func (d document) rewrite(change func(key string, leaf node) node) document {
	out := make(document, len(d))
	for key, value := range d {
		if value != nil {
			out[key] = rewriteNode(key, value, change)
		}
	}
	return out
}

func rewriteNode(key string, n node, change func(string, node) node) node {
	switch n := n.(type) {
	case document:
		return n.rewrite(change)
	case []node:
		out := make([]node, len(n))
		for i, item := range n {
			out[i] = rewriteNode(key, item, change)
		}
		return out
	}
	return change(key, n)
}

// merge applies a JSON merge patch (RFC 7386) in place.
func (d document) merge(patch document) {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(d, key)
		case document:
			if d.child(key) == nil {
				d[key] = document{}
			}
			d.child(key).merge(value)
		default:
			d[key] = value
		}
	}
}

func (d document) encode() []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(d); err != nil {
		panic(err) // Every node came from JSON or from a literal.
	}
	return bytes.TrimSpace(out.Bytes())
}

func toInt(n json.Number) int {
	i, _ := strconv.Atoi(string(n))
	return i
}

func integer(i int) json.Number { return json.Number(strconv.Itoa(i)) }
