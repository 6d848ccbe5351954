package watcher

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// rule says what becomes of a JSON member: a verdict, or rules for its own members.
type rule interface{ isRule() }

// rules apply to an object's members by name, and to each element of an array.
type rules map[string]rule

type verdict int

const (
	// omit leaves the member out.
	omit verdict = iota
	// ignore keeps it, but a change to it is no change.
	ignore
)

func (rules) isRule()   {}
func (verdict) isRule() {}

// span is a part of a copier's output.
type span struct{ from, to int }

// copier appends a JSON value to out, byte for byte apart from what the rules omit.
type copier struct {
	out     []byte
	ignored []span
	// metadata is the value of the outermost member of that name, and status all of that member.
	metadata, status span
	// managedFields is where the input has them.
	managedFields span

	decoder *jsontext.Decoder
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func (c *copier) copy(value []byte, applying rules) error {
	c.decoder = decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(c.decoder)
	c.decoder.Reset(bytes.NewBuffer(value), lenient)
	return c.copyNext(applying)
}

func (c *copier) copyNext(applying rules) error {
	opening := c.decoder.PeekKind()
	if len(applying) == 0 || (opening != '{' && opening != '[') {
		value, err := c.decoder.ReadValue()
		c.out = append(c.out, value...)
		return err
	}
	closing, copyPart := jsontext.Kind('}'), c.copyMember
	if opening == '[' {
		closing, copyPart = ']', c.copyElement
	}
	if _, err := c.decoder.ReadToken(); err != nil {
		return err
	}
	c.out = append(c.out, byte(opening))
	for start := len(c.out); c.decoder.PeekKind() != closing; {
		if err := copyPart(applying, len(c.out) == start); err != nil {
			return err
		}
	}
	c.out = append(c.out, byte(closing))
	_, err := c.decoder.ReadToken()
	return err
}

func (c *copier) copyElement(applying rules, first bool) error {
	if !first {
		c.out = append(c.out, ',')
	}
	return c.copyNext(applying)
}

func (c *copier) copyMember(applying rules, first bool) error {
	quoted, err := c.decoder.ReadValue()
	if err != nil {
		return err
	}
	name := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(name, '\\') >= 0 { // A Secret's data must go however it is spelled.
		name, _ = jsontext.AppendUnquote(nil, quoted) // It mends what is not UTF-8, and the decoder refused all else.
	}
	rule, depth := applying[string(name)], c.decoder.StackDepth()
	isMetadata, isStatus := depth == 1 && string(name) == "metadata", depth == 1 && string(name) == "status"
	if rule == omit && string(name) == "managedFields" {
		value, err := c.decoder.ReadValue()
		end := int(c.decoder.InputOffset())
		c.managedFields = span{end - len(value), end}
		return err
	}
	if rule == omit {
		return c.decoder.SkipValue()
	}
	member := len(c.out)
	if !first {
		c.out = append(c.out, ',')
	}
	c.out = append(append(c.out, quoted...), ':')
	value := len(c.out)
	within, _ := rule.(rules)
	err = c.copyNext(within)
	if isMetadata {
		c.metadata = span{value, len(c.out)}
	}
	if isStatus {
		c.status = span{member, len(c.out)}
	}
	if rule == ignore {
		c.ignored = append(c.ignored, span{member, len(c.out)})
	}
	return err
}

// digest covers the output but for its ignored members.
func (c *copier) digest() digest {
	hash, from := sha256.New(), 0
	for _, ignored := range c.ignored {
		hash.Write(c.out[from:ignored.from])
		from = ignored.to
	}
	hash.Write(c.out[from:])
	return digest(hash.Sum(make([]byte, 0, sha256.Size)))
}

// sumWithoutStatus is a weaker digest that leaves out the status too.
func (c *copier) sumWithoutStatus() (sum uint32) {
	from, skipped := 0, append(slices.Clip(c.ignored), c.status)
	slices.SortFunc(skipped, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, part := range skipped {
		if part.from >= from {
			sum, from = crc32.Update(sum, crc32.IEEETable, c.out[from:part.from]), part.to
		}
	}
	return crc32.Update(sum, crc32.IEEETable, c.out[from:])
}
