package restore

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/switchyard-k8s/switchyard/internal/manifest"
)

const (
	hidden = "(hidden)"
	// maxDiffLines bounds a comparison whose cost is quadratic at worst.
	maxDiffLines = 20_000
)

// secretFields returns the places in a Secret that may hold its values: all
// that are not known to be harmless, as a field may be misspelled.
func secretFields(secret manifest.Object) [][]string {
	fields := [][]string{{"metadata", "annotations"}}
	for name := range secret {
		if !slices.Contains([]string{"apiVersion", "kind", "type", "immutable", "metadata"}, name) {
			fields = append(fields, []string{name})
		}
	}
	return fields
}

// mergePatch returns the JSON merge patch from one object to another.
func mergePatch(have, want manifest.Object) manifest.Object {
	patch := manifest.Object{}
	for key, value := range have {
		if _, stays := want[key]; !stays && value != nil {
			patch[key] = nil
		}
	}
	for key, value := range want {
		haveMap, wasMap := have[key].(manifest.Object)
		if wantMap, isMap := value.(manifest.Object); wasMap && isMap {
			if inner := mergePatch(haveMap, wantMap); len(inner) > 0 {
				patch[key] = inner
			}
		} else if !reflect.DeepEqual(have[key], value) {
			patch[key] = value
		}
	}
	return patch
}

// diff shows a change as diff -u does. Of a Secret it shows which values change, and not to what.
func diff(it *item, have, want manifest.Object) string {
	if isSecret(it) {
		have, want = runtime.DeepCopyJSON(have), runtime.DeepCopyJSON(want)
		for _, field := range secretFields(want) {
			before, after := manifest.Map(have, field...), manifest.Map(want, field...)
			for key, value := range after {
				if after[key] = hidden; before[key] != nil && !reflect.DeepEqual(before[key], value) {
					after[key] = "(hidden, changed)"
				}
			}
			if after == nil && len(field) == 1 {
				want[field[0]] = hidden
			}
		}
		for _, field := range secretFields(have) {
			for key := range manifest.Map(have, field...) {
				manifest.Map(have, field...)[key] = hidden
			}
		}
	}
	lines := func(object manifest.Object) []string {
		if object == nil {
			return nil
		}
		return slices.Collect(strings.Lines(string(manifest.YAML(object))))
	}
	before, after := lines(have), lines(want)
	if min(len(before), len(after)) > maxDiffLines {
		return "(too long to compare line by line)\n"
	}
	text, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{ // Writing to a string cannot fail.
		A: before, B: after, FromFile: "cluster: " + it.String(), ToFile: "archive: " + it.String(), Context: 3,
	})
	return text
}

func isSecret(it *item) bool { return strings.EqualFold(it.groupKind().String(), "Secret") }

// withoutValues censors an error about a Secret, since the server may quote the request.
func withoutValues(it *item, err error) error {
	if !isSecret(it) {
		return err
	}
	text := err.Error()
	if quoted := strings.Index(text, `"{`); quoted >= 0 {
		text = text[:quoted] + hidden
	}
	for _, field := range secretFields(it.object)[1:] {
		for _, value := range manifest.Map(it.object, field...) {
			if value, _ := value.(string); len(value) > 3 {
				text = strings.ReplaceAll(text, value, hidden)
			}
		}
	}
	return errors.New(text)
}
