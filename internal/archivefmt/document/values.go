package document

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	kubejson "sigs.k8s.io/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

// toObject gives values the types that they have for kubectl, which reads YAML
// 1.1: a bare yes is true, and a bare date is a string.
func toObject(root *yaml.Node) (manifest.Object, error) {
	value, err := new(converter).toValue(root)
	object, _ := value.(manifest.Object)
	return object, err
}

// converter counts what it makes, as aliases can multiply a short text.
type converter struct{ values, bytes, depth int }

func (c *converter) count(node *yaml.Node) error {
	switch c.values, c.bytes = c.values+1, c.bytes+len(node.Value); {
	case c.depth > maxDepth:
		return errTooDeep
	case c.values > maxValues:
		return errTooManyValues
	case c.bytes > MaxBytes:
		return errTooLong
	}
	return nil
}

// ambiguous matches the bare scalars that may be something other than strings.
var ambiguous = regexp.MustCompile(`^([-+]?[_.0-9][-+.\w]*|~|(?i:y|n|yes|no|on|off|true|false|null)|)$`)

func (c *converter) toValue(node *yaml.Node) (value any, err error) {
	c.depth++
	defer func() { c.depth-- }()
	if err := c.count(node); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.toValue(node.Alias)
	case yaml.MappingNode:
		return c.toMapping(node)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, child := range node.Content {
			if list[i], err = c.toValue(child); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return toScalar(node)
}

func toScalar(node *yaml.Node) (any, error) {
	if node.Style != 0 && (node.Style != yaml.TaggedStyle || node.Tag == "!!str") || !ambiguous.MatchString(node.Value) {
		return node.Value, nil
	}
	// The usual ones need no second parser.
	if number, err := strconv.ParseInt(node.Value, 10, 64); err == nil && strconv.FormatInt(number, 10) == node.Value {
		return number, nil
	}
	if node.Value == "true" || node.Value == "false" {
		return node.Value == "true", nil
	}
	var typed struct {
		V any `json:"v"`
	}
	text, err := kubeyaml.YAMLToJSON([]byte("v: " + node.Value))
	if err == nil {
		err = kubejson.UnmarshalCaseSensitivePreserveInts(text, &typed)
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: the value has no equal in JSON", node.Line)
	}
	return typed.V, nil
}

func (c *converter) toMapping(node *yaml.Node) (manifest.Object, error) {
	mapping, merged := manifest.Object{}, []any{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := cmp.Or(pair[0].Alias, pair[0])
		if key.Kind != yaml.ScalarNode { // As an unquoted {{ template }} is.
			return nil, fmt.Errorf("line %d: a key must be a string", pair[0].Line)
		}
		if err := c.count(key); err != nil {
			return nil, err
		}
		value, err := c.toValue(pair[1])
		if err != nil {
			return nil, err
		}
		if _, repeated := mapping[key.Value]; repeated {
			return nil, fmt.Errorf("line %d: the key %q is there twice", pair[0].Line, key.Value)
		}
		if list, isList := value.([]any); key.Tag != "!!merge" {
			mapping[key.Value] = value
		} else if merged = append(merged, value); isList {
			merged = append(merged, list...)
		}
	}
	for _, source := range merged {
		source, _ := source.(manifest.Object)
		for key, value := range source {
			if _, set := mapping[key]; !set {
				mapping[key] = value
			}
		}
	}
	return mapping, nil
}
