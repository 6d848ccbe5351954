// Package credential keeps passwords and keys that are outside Secrets from reaching an archive in clear.
package credential

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

// Rules say which values are credentials. The zero Rules are the built-in ones.
type Rules struct{ Added, Exempt []Rule }

// Rule is KIND or KIND:PATH.
type Rule struct {
	kind string
	path *regexp.Regexp
}

// ParseRules takes * for any kind, and for any part of a path. A path covers all that is below it.
func ParseRules(texts []string) (rules []Rule, err error) {
	for _, text := range texts {
		kind, path, hasPath := strings.Cut(text, ":")
		if kind, path = strings.TrimSpace(kind), strings.TrimSpace(path); kind == "" || (hasPath && path == "") {
			return nil, fmt.Errorf("%q is not KIND or KIND:PATH, as in configmap:data.licence", text)
		}
		if !hasPath {
			path = "*"
		}
		pattern, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(path), `\*`, `.*`) + `(\.|$)`)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", text, err)
		}
		rules = append(rules, Rule{strings.ToLower(kind), pattern})
	}
	return rules, nil
}

// ofKind returns the rules for an object's kind or its resource, either with its group or without.
func ofKind(rules []Rule, resource event.Resource, kind string) []Rule {
	group, plural := resource.Split()
	kind = strings.ToLower(kind)
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool {
		return !slices.Contains([]string{"*", kind, kind + "." + group, plural, string(resource)}, r.kind)
	})
}

func covers(rules []Rule, v value) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.path.MatchString(v.path()) })
}

// Conceal replaces each credential of an object with what replace makes of it, and reports whether there was any.
func (r Rules) Conceal(resource event.Resource, object manifest.Object, replace func(Scalar) string) (found bool) {
	kind := manifest.String(object, "kind")
	added, exempt := ofKind(r.Added, resource, kind), ofKind(r.Exempt, resource, kind)
	// A schema shows examples, and without all of it none of its objects could be restored.
	isSchema := manifest.Is(object, "apiextensions.k8s.io", "CustomResourceDefinition")
	// Its values are encrypted in order to be kept in git, and it is how its Secret comes back.
	isSealed := manifest.Is(object, "bitnami.com", "SealedSecret")
	var (
		copies   []value
		exempted bool
	)
	walk(object, func(v value) {
		switch {
		case v.Text == "" || IsConcealed(v.Text) || v.identifies():
		case covers(exempt, v), isSealed && strings.HasPrefix(v.path(), "spec.encryptedData.") && !covers(added, v):
			exempted = exempted || v.isCredential()
		case v.isLastApplied():
			v.steps = slices.Clone(v.steps)
			copies = append(copies, v)
		case covers(added, v), !isSchema && v.isCredential():
			v.set(replace(v.Scalar))
			found = true
		}
	})
	for _, v := range copies {
		if found || covers(added, v) || (!isSchema && !exempted && holdsCredential(v.Text)) {
			v.set(replace(v.Scalar))
			found = true
		}
	}
	return found
}

func (v value) isCredential() bool {
	name := v.steps[len(v.steps)-1].key
	switch holder := v.holder.(type) {
	case manifest.Object:
		parent := v.steps[max(len(v.steps)-2, 0)].key
		switch {
		case name == "value":
			name = cmp.Or(manifest.String(holder, "name"), manifest.String(holder, "key"), parent)
		case strings.HasPrefix(name, "checksum/"), // Helm's way to restart Pods when a Secret changes.
			strings.HasPrefix(name, "vault.hashicorp.com/agent-inject-"),                                  // The rest is the name of a file.
			v.Text == name && nameOf(holder) != "" && strings.Contains(strings.ToLower(parent), "secret"): // It names a Secret's key.
			name = ""
		}
	case []any: // As in --password, s3cret.
		name = ""
		if i := v.steps[len(v.steps)-1].index; i > 0 && !strings.HasPrefix(v.Text, "-") {
			if flag, _ := holder[i-1].(string); strings.HasPrefix(flag, "-") && !strings.ContainsAny(flag, "= ") {
				name = flag
			}
		}
	}
	return (isCredentialName(name) && isLiteral(v.Text) && !isCount(name, v.Text)) || holdsCredential(v.Text)
}

// identifies reports whether a value names or selects objects, which a restore goes by.
func (v value) identifies() bool {
	first, last := v.steps[0].key, v.steps[len(v.steps)-1]
	if first == "metadata" && len(v.steps) > 2 && v.steps[1].key == "annotations" {
		return strings.HasPrefix(last.key, "switchyard.dev/")
	}
	return first == "apiVersion" || first == "kind" || first == "metadata" ||
		(len(v.steps) > 1 && (slices.Contains([]string{"labels", "matchLabels", "selector", "nodeSelector"}, v.steps[len(v.steps)-2].key) ||
			(last.key == "name" && v.steps[len(v.steps)-2].inList)))
}

// lastApplied are the annotations in which tools keep a copy of the object, some of them compressed.
var lastApplied = []string{manifest.LastAppliedAnnotation, "objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied", "kapp.k14s.io/original"}

func (v value) isLastApplied() bool {
	return len(v.steps) == 3 && v.steps[0].key == "metadata" && slices.Contains(lastApplied, v.steps[2].key)
}
