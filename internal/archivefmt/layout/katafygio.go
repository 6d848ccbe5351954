package layout

import (
	"regexp"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
)

const maxFileName = 255

// Colons are here because every katafygio repository has them already, from RBAC.
var suitsKatafygio = regexp.MustCompile(`^[a-z0-9._:-]+$`)

// No other namespace or kind is legal, and one might lead into .git or out of the archive.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9-]{1,63}$`)

// KatafygioPath returns katafygio's [<namespace>/]<kind>-<name>.yaml, or "" if
// no file can be called that. It is portable if a new file may safely be.
func KatafygioPath(key event.Key, kind string) (path string, portable bool) {
	path = strings.ToLower(kind) + "-" + key.Name + extension
	if !plainWord.MatchString(kind) || (key.Namespace != "" && !plainWord.MatchString(key.Namespace)) || len(path) > maxFileName || strings.ContainsAny(path, "/\x00") {
		return "", false
	}
	// A dash in the kind would be read as its end, and no sweep would find the file.
	portable = suitsKatafygio.MatchString(path) && !strings.Contains(kind, "-")
	if key.Namespace != "" {
		path = key.Namespace + "/" + path
	}
	return path, portable
}

// ParseKatafygio is the inverse of KatafygioPath. The kind is in lower case.
func ParseKatafygio(path string) (namespace, kind, name string, ok bool) {
	file, isYAML := strings.CutSuffix(path, extension)
	if directory, rest, nested := strings.Cut(file, "/"); nested {
		namespace, file = directory, rest
	}
	kind, name, _ = strings.Cut(file, "-")
	return namespace, kind, name, isYAML && kind != "" && name != "" && !strings.Contains(file, "/")
}
