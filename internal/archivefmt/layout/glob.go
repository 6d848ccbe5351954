package layout

import (
	"cmp"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// GlobsOfName match, in either layout, at least the files of all objects of that name.
func GlobsOfName(name string) []string {
	return []string{"*/*/" + segment(name) + extension, "**/*-" + globEscaper.Replace(name) + extension}
}

// GlobsOfNamespace match the files of a namespace's objects, in either layout.
func GlobsOfNamespace(namespace string) []string {
	return []string{segment(namespace) + "/**", globEscaper.Replace(namespace) + "/*"}
}

// GlobsOfResource match the files of a resource's objects, in either layout.
func GlobsOfResource(resource event.Resource, kind string) []string {
	return []string{"*/" + segment(string(resource)) + "/*", "**/" + globEscaper.Replace(strings.ToLower(kind)) + "-*" + extension}
}

// IsPathOf reports whether either layout would keep the object at the path.
func IsPathOf(path string, key event.Key, kind string) bool {
	legacy, _ := KatafygioPath(key, kind)
	return path == Path(key) || path == legacy
}

// IsObjectPath reports whether a path has the shape of Path's.
func IsObjectPath(path string) bool {
	return strings.Count(path, "/") == 2 && strings.HasSuffix(path, extension) && !strings.Contains("/"+path, "/.")
}

// GlobsOfObject match its file in either layout. git looks into no other directory for them.
func GlobsOfObject(key event.Key, kind string) []string {
	legacy, _ := KatafygioPath(key, kind)
	return []string{Path(key), globEscaper.Replace(cmp.Or(legacy, Path(key)))}
}
