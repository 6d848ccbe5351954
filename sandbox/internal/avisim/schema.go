package avisim

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const maxProblemsShown = 10

// check validates a body against its kind's swagger file, if there is one.
func (s schemas) check(kind string, body document, api version) error {
	file, ok := s[kind]
	if !ok {
		return nil
	}
	v := validation{file: file, api: api}
	model := kinds[kind].model
	v.object(model, body, file.Definitions[model])
	if len(v.problems) == 0 {
		return nil
	}
	slices.Sort(v.problems)
	return invalid("%s", strings.Join(v.problems[:min(len(v.problems), maxProblemsShown)], "; "))
}

type validation struct {
	file     swaggerFile
	api      version
	problems []string
}

func (v *validation) report(path, format string, args ...any) {
	v.problems = append(v.problems, path+" "+fmt.Sprintf(format, args...))
}

func (v *validation) object(path string, doc document, definition *schema) {
	for _, key := range definition.Required {
		if _, ok := doc[key]; !ok {
			v.report(path+"."+key, "is required")
		}
	}
	for key, value := range doc {
		switch property := definition.Properties[key]; {
		case property == nil:
			v.report(path+"."+key, "is an unknown field")
		case property.limits.introduced.after(v.api):
			v.report(path+"."+key, "needs API version %s, not %s", property.limits.introduced, v.api)
		default:
			v.value(path+"."+key, value, property, property.limits)
		}
	}
}

func (v *validation) value(path string, n node, want *schema, l limits) {
	if want.Ref != "" {
		if want = v.file.Definitions[strings.TrimPrefix(want.Ref, "#/definitions/")]; want == nil {
			return // The file leaves it undefined.
		}
	}
	if got := typeOf(n); got != want.Type && (got != "integer" || want.Type != "number") {
		v.report(path, "must be of type %s, not %s", want.Type, got)
		return
	}
	switch n := n.(type) {
	case document:
		v.object(path, n, want)
	case []node:
		v.array(path, n, want, l)
	case json.Number:
		v.number(path, n, want.Format, l)
	case string:
		if l.enum != nil && !slices.Contains(l.enum, n) {
			v.report(path, "is %q, not one of %s", n, strings.Join(l.enum, ", "))
		}
	}
}

func (v *validation) array(path string, items []node, want *schema, l limits) {
	if len(items) < l.minItems {
		v.report(path, "needs at least %d items", l.minItems)
	}
	if len(items) > l.maxItems {
		v.report(path, "may have at most %d items", l.maxItems)
	}
	for i, item := range items {
		if want.Items != nil {
			v.value(path+"["+strconv.Itoa(i)+"]", item, want.Items, l)
		}
	}
}

func (v *validation) number(path string, n json.Number, format string, l limits) {
	value, _ := n.Float64() // An overflow is infinite, and so out of range.
	switch format {
	case "int32":
		l.least, l.most = max(l.least, math.MinInt32), min(l.most, math.MaxInt32)
	case "uint32":
		l.least, l.most = max(l.least, 0), min(l.most, math.MaxUint32)
	}
	if (value < l.least || value > l.most) && !slices.Contains(l.special, value) {
		v.report(path, "is %s, outside %.10g to %.10g", n, l.least, l.most)
	}
}

func typeOf(n node) string {
	switch n := n.(type) {
	case document:
		return "object"
	case []node:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case json.Number:
		if strings.ContainsAny(string(n), ".eE") {
			return "number"
		}
		return "integer"
	}
	return "null"
}
