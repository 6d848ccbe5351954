package restore

import (
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	kubejson "sigs.k8s.io/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/internal/manifest"
)

// toObject gives values the types that they have for kubectl, which reads YAML
// 1.1: a bare yes is true, and a bare date is a string.
func toObject(root *yaml.Node) (object manifest.Object, err error) {
	// Decoding refuses aliases that multiply without bound, at a cost that is quadratic in the keys.
	if hasAlias(root) {
		if err := root.Decode(new(any)); err != nil {
			return nil, err
		}
	}
	value, err := toValue(root)
	object, _ = value.(manifest.Object)
	return object, err
}

func hasAlias(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, hasAlias)
}

// ambiguous matches the bare scalars that may be something other than strings.
var ambiguous = regexp.MustCompile(`^([-+.0-9~].*|(?i:y|n|yes|no|on|off|true|false|null)|)$`)

func toValue(node *yaml.Node) (value any, err error) {
	switch node.Kind {
	case yaml.AliasNode:
		return toValue(node.Alias)
	case yaml.MappingNode:
		return toMapping(node)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, child := range node.Content {
			if list[i], err = toValue(child); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	if node.Style != 0 && (node.Style != yaml.TaggedStyle || node.Tag == "!!str") || !ambiguous.MatchString(node.Value) {
		return node.Value, nil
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

func toMapping(node *yaml.Node) (manifest.Object, error) {
	mapping, merged := manifest.Object{}, []any{}
	for pair := range slices.Chunk(node.Content, 2) {
		value, err := toValue(pair[1])
		if err != nil {
			return nil, err
		}
		if _, repeated := mapping[pair[0].Value]; repeated {
			return nil, fmt.Errorf("line %d: the key %q is there twice", pair[0].Line, pair[0].Value)
		}
		if list, isList := value.([]any); pair[0].Tag != "!!merge" {
			mapping[pair[0].Value] = value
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
