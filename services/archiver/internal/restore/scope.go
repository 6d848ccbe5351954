package restore

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/internal/manifest"
)

const crdKind = "CustomResourceDefinition.apiextensions.k8s.io"

// scope is the part of an archive that was asked for.
type scope struct {
	namespaces, kinds []string
	machines          bool
}

func (s scope) normalized() scope {
	tidy := func(names []string) []string { return strings.Fields(strings.ToLower(strings.Join(names, " "))) }
	return scope{namespaces: tidy(s.namespaces), kinds: tidy(s.kinds), machines: s.machines}
}

// choose returns the objects to restore, in order, and reports those that it skips.
func (s scope) choose(items []*item, served kinds, report *report) ([]*item, error) {
	known, crds := maps.Clone(served), map[string]*item{}
	for _, it := range items {
		if strings.EqualFold(it.groupKind().String(), crdKind) {
			known.addCRD(it.object)
			crds[it.name()] = it
		}
	}
	var chosen []*item
	byID, used := map[string]*item{}, map[string]bool{}
	for _, it := range items {
		info, isKnown := known.of(it.object)
		if isKnown {
			it.object["kind"] = info.kind
			if metadata := manifest.Map(it.object, "metadata"); info.namespaced {
				metadata["namespace"] = cmp.Or(it.namespace(), "default")
			} else {
				delete(metadata, "namespace")
			}
		}
		twin := byID[it.String()]
		if twin == nil {
			byID[it.String()] = it
		}
		switch {
		case !s.includes(it, info, used):
		case twin != nil:
			report.fail(it.file, fmt.Errorf("%s is in %s too", it, twin.file))
		case skipReason(it) != "":
			report.skip(skipReason(it))
		case mayHaveFinished(it) && len(s.kinds) == 0:
			report.skip("Jobs from katafygio, which may have finished; --kind jobs runs them again")
		case createsMachines(it) && !s.machines:
			report.skip("would create machines; see --include-machines")
		default:
			chosen = append(chosen, it)
		}
	}
	if len(items) == 0 {
		return nil, errors.New("the archive holds no objects")
	}
	for flag, names := range map[string][]string{"--namespace": s.namespaces, "--kind": s.kinds} {
		if i := slices.IndexFunc(names, func(name string) bool { return !used[flag+name] }); i >= 0 {
			return nil, fmt.Errorf("%s: the archive holds nothing for %q", flag, names[i])
		}
	}
	chosen = append(chosen, support(chosen, byID, crds, known)...)
	slices.SortStableFunc(chosen, func(a, b *item) int { return cmp.Compare(rank(a), rank(b)) })
	return chosen, nil
}

// includes notes in used which of the scope's names the object matches.
func (s scope) includes(it *item, info kindInfo, used map[string]bool) bool {
	kind, namespace := it.groupKind(), it.namespace()
	if kind.String() == "Namespace" {
		namespace = it.name()
	}
	used["--namespace"+namespace] = true
	ofKind := len(s.kinds) == 0
	for _, wanted := range s.kinds {
		name, group, _ := strings.Cut(wanted, ".")
		if (slices.Contains(info.names, name) || strings.EqualFold(name, kind.Kind)) && (group == "" || strings.HasPrefix(kind.Group+".", group+".")) {
			ofKind, used["--kind"+wanted] = true, true
		}
	}
	return ofKind && (len(s.namespaces) == 0 || slices.Contains(s.namespaces, namespace))
}

// support returns the namespaces and CRDs that the chosen objects need and that are not among them.
func support(chosen []*item, byID, crds map[string]*item, known kinds) (extra []*item) {
	have := map[*item]bool{nil: true}
	for _, it := range chosen {
		have[it] = true
	}
	for _, it := range chosen {
		info, _ := known.of(it.object)
		id := "namespace " + it.namespace()
		if byID[id] == nil && it.namespace() != "" {
			byID[id] = &item{object: manifest.Object{"apiVersion": "v1", "kind": "Namespace", "metadata": manifest.Object{"name": it.namespace()}}}
		}
		for _, needed := range []*item{byID[id], crds[info.plural+"."+it.groupKind().Group]} {
			if !have[needed] {
				have[needed], needed.supporting = true, true
				extra = append(extra, needed)
			}
		}
	}
	return extra
}
