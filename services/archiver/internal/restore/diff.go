package restore

import (
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/terminal"
)

// maxDiffLines bounds a comparison whose cost is quadratic at worst.
const maxDiffLines = 20_000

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

// diff shows a change as diff -u does. Of credentials it shows which change, and not to what.
func diff(it *item, have, want, archived manifest.Object) string {
	have, want = credential.Mask(have, want, archived)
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
		A: before, B: after, FromFile: "cluster: " + terminal.Printable(it.String()), ToFile: "archive: " + terminal.Printable(it.String()), Context: 3,
	})
	return text
}

func isSecret(it *item) bool { return strings.EqualFold(it.kind, secretKind) }

// without takes values, and any quoted object, out of an error.
func without(values []string, err error) error {
	text := err.Error()
	if quoted := quotedObject.FindStringIndex(text); quoted != nil {
		text = text[:quoted[0]] + credential.Hidden
	}
	for _, value := range values {
		if quoted := strconv.Quote(value); len(value) > 3 {
			text = strings.NewReplacer(value, credential.Hidden, quoted[1:len(quoted)-1], credential.Hidden).Replace(text)
		}
	}
	return errors.New(text)
}

var quotedObject = regexp.MustCompile(`"\{|\{"`)
