package document

import (
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	// maxObjects is for one file.
	maxObjects = 100_000
	// MaxBytes is for one document, with its aliases written out. It is over four
	// times the largest object that Kubernetes stores, as escapes may be.
	MaxBytes = 16 << 20
	// maxValues bounds a document's memory, which is about 200 bytes for each. It
	// leaves room for a ConfigMap of which every other byte looks like punctuation.
	maxValues = 1_100_000
	// maxDepth is the API server's.
	maxDepth = 10_000
)

var (
	errTooLong       = fmt.Errorf("a document has more than %d MiB", MaxBytes>>20)
	errTooManyValues = fmt.Errorf("a document has more than %d values", maxValues)
	errTooDeep       = fmt.Errorf("a document is nested more than %d deep, or an alias contains itself", maxDepth)
)

// meter stops the YAML parser, which has no limits of its own, before it has
// built too much. No value can begin without one of the marks that it counts.
type meter struct {
	reader                 io.Reader
	bytes, marks, comments int
	// retained is the marks of earlier documents that the parser holds on to.
	retained int
	// mayBeMapping says that a comma may part keys, each with a value that is not written.
	mayBeMapping bool
	exceeded     error
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.reader.Read(p)
	for _, c := range p[:n] {
		switch c {
		case '-':
			m.marks++
		case ':', '?': // A key and its value.
			m.marks += 2
		case '[', '{', ']':
			m.marks, m.mayBeMapping = m.marks+1, c != '['
		case ',':
			if m.marks++; m.mayBeMapping {
				m.marks++
			}
		case '#':
			m.comments++
		}
	}
	switch m.bytes += n; {
	case m.bytes > MaxBytes:
		m.exceeded = errTooLong
	case m.retained+m.marks+m.comments > maxValues:
		m.exceeded = errTooManyValues
	default:
		return n, err
	}
	return 0, m.exceeded
}

// release starts the count for the next document. The parser keeps all comments and anchors.
func (m *meter) release(document *yaml.Node) {
	if hasAnchor(document) {
		m.retained += m.marks
	}
	m.bytes, m.marks = 0, 0
}

func hasAnchor(node *yaml.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, hasAnchor)
}
