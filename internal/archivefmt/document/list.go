package document

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

// splitBytes is the size from which a List is parsed an item at a time, so that
// its memory follows its largest item. Its items then cannot share anchors.
const splitBytes = 4 << 20

// splitList returns the texts of the items, if the file is one List in clear.
func splitList(content []byte) (items iter.Seq[[]byte], isList bool) {
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")) {
		return splitJSON(content)
	}
	return splitYAML(content)
}

func splitJSON(content []byte) (iter.Seq[[]byte], bool) {
	var list struct {
		Kind     string `json:"kind"`
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
		Sops *struct{} `json:"sops"`
	}
	// Looking for repeated names would take memory for each. An item's parser does that.
	lenient := jsontext.AllowDuplicateNames(true)
	if json.Unmarshal(content, &list, lenient) != nil || list.Sops != nil ||
		!isList(manifest.Object{"kind": list.Kind, "metadata": manifest.Object{"name": list.Metadata.Name}}) {
		return nil, false
	}
	// The text was read whole above, so the decoder meets no error.
	return func(yield func([]byte) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(content), lenient)
		for _, _ = decoder.ReadToken(); decoder.PeekKind() == '"'; {
			if name, _ := decoder.ReadToken(); name.String() != "items" || decoder.PeekKind() != '[' {
				_ = decoder.SkipValue()
				continue
			}
			for _, _ = decoder.ReadToken(); decoder.PeekKind() != ']'; {
				if item, err := decoder.ReadValue(); err != nil || !yield(item) {
					return
				}
			}
			_, _ = decoder.ReadToken()
		}
	}, true
}

// itemsStart matches the line of the key, and the indentation of its first item.
var itemsStart = regexp.MustCompile(`(?m)^items:[ \t\r]*(?:#.*)?\n(?:[ \t\r]*(?:#.*)?\n)*( *)-\s`)

// splitYAML goes by indentation. Each text is a sequence of one item.
func splitYAML(content []byte) (iter.Seq[[]byte], bool) {
	match := itemsStart.FindSubmatchIndex(content)
	if match == nil {
		return nil, false
	}
	start, end, dash := match[2], match[2], content[match[2]:match[3]+1]
	beginsItem := func(line []byte) bool {
		rest, dashed := bytes.CutPrefix(line, dash)
		return dashed && bytes.IndexAny(rest, " \t\r\n") == 0
	}
	for line := range bytes.Lines(content[start:]) {
		if !beginsItem(line) && !bytes.ContainsAny(line[:1], " \t\r\n#") {
			break
		}
		end += len(line)
	}
	if len(content)-(end-start) > splitBytes || !isOnlyList(slices.Concat(content[:start], content[end:])) {
		return nil, false
	}
	return func(yield func([]byte) bool) {
		from, to := start, start
		for line := range bytes.Lines(content[start:end]) {
			if to > from && beginsItem(line) {
				if !yield(content[from:to]) {
					return
				}
				from = to
			}
			to += len(line)
		}
		yield(content[from:to])
	}, true
}

func isOnlyList(content []byte) bool {
	lists := 0
	err := decode(content, func(root *yaml.Node) error {
		object, err := toObject(root)
		if isList(object) && object["sops"] == nil {
			lists++
		} else if object != nil {
			return errors.New("another document")
		}
		return err
	})
	return err == nil && lists == 1
}

func parseItems(items iter.Seq[[]byte], found func(Document) error) error {
	number := 0
	for text := range items {
		number++
		isObject := false
		err := decode(text, func(root *yaml.Node) error {
			if root.Kind == yaml.SequenceNode && len(root.Content) == 1 {
				root = root.Content[0]
			}
			return parseRoot(root, nil, func(d Document) error {
				isObject = true
				return found(d)
			})
		})
		if err == nil && !isObject {
			err = errors.New("it is no object")
		}
		if err != nil {
			return fmt.Errorf("item %d of the List: %w", number, err)
		}
	}
	return nil
}
