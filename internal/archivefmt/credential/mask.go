package credential

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

// What [Mask] shows in place of a value.
const (
	Hidden        = "(hidden)"
	HiddenChanged = "(hidden, changed)"
)

// Mask returns two versions of an object, either of which may be nil, for showing how they differ. It hides a
// Secret's values, the built-in rules' credentials, and the places where either of them, or archived, has a concealed value.
func Mask(before, after, archived manifest.Object) (manifest.Object, manifest.Object) {
	versions := []manifest.Object{runtime.DeepCopyJSON(before), runtime.DeepCopyJSON(after)}
	originals := map[string]Scalar{}
	for i, object := range versions {
		marked := runtime.DeepCopyJSON(object)
		Rules{}.Conceal("", marked, Withhold)
		isSecret := manifest.Is(object, "", "Secret")
		walk(object, func(v value) {
			concealedIn := func(version manifest.Object) bool {
				there, _ := v.in(version)
				return IsConcealed(there.Text)
			}
			if !slices.ContainsFunc([]manifest.Object{marked, archived, before, after}, concealedIn) && (!isSecret || !v.mayBeSecretValue()) {
				return
			}
			original, had := originals[v.path()]
			if v.set(Hidden); i == 0 {
				originals[v.path()] = v.Scalar
			} else if had && original != v.Scalar {
				v.set(HiddenChanged)
			}
		})
	}
	return versions[0], versions[1]
}

// SecretValues returns what must not be shown of a Secret.
func SecretValues(secret manifest.Object) (values []string) {
	walk(secret, func(v value) {
		if v.mayBeSecretValue() {
			values = append(values, v.Text)
		}
	})
	return values
}

// mayBeSecretValue takes all of a Secret that is not known to be harmless, as a field may be misspelled.
func (v value) mayBeSecretValue() bool {
	if first := v.steps[0].key; first != "metadata" {
		return !slices.Contains([]string{"apiVersion", "kind", "type"}, first)
	}
	return len(v.steps) > 1 && v.steps[1].key == "annotations"
}
