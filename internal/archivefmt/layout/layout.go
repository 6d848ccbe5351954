// Package layout says which file of an archive holds which object.
package layout

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
)

const (
	extension    = ".yaml"
	clusterScope = "_cluster"

	// File systems allow 255 bytes. The rest is for the hash, the extension and editors' suffixes.
	maxSegment    = 200
	shortenedMark = "~"
)

// Windows reserves these, whatever extension follows.
var deviceName = regexp.MustCompile(`^(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)`)

// Path returns <namespace or _cluster>/<resource>[.<group>]/<name>.yaml. No two
// keys share a path, even where case does not count.
func Path(key event.Key) string {
	namespace := clusterScope
	if key.Namespace != "" {
		namespace = segment(key.Namespace)
	}
	return namespace + "/" + segment(string(key.Resource)) + "/" + segment(key.Name) + extension
}

func segment(text string) string {
	var out []byte
	for i := range len(text) {
		c := text[i]
		safe := 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' || (c == '.' && i > 0)
		if safe && (i > 0 || (!deviceName.MatchString(text) && text != clusterScope)) {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, "%%%02X", c)
		}
	}
	if len(out) > maxSegment {
		sum := sha256.Sum256([]byte(text))
		out = fmt.Appendf(out[:maxSegment], "%s%x", shortenedMark, sum[:8])
	}
	return string(out)
}

// Parse is the inverse of Path for the given resources. A shortened name comes
// back empty: only the file's content has it.
func Parse(path string, resources Directories) (key event.Key, ok bool) {
	stem, isYAML := strings.CutSuffix(path, extension)
	parts := strings.Split(stem, "/")
	if !isYAML || len(parts) != 3 || resources[parts[1]] == "" {
		return key, false
	}
	key.Resource = resources[parts[1]]
	// What does not unescape stays empty, and fails the comparison below.
	if parts[0] != clusterScope {
		key.Namespace, _ = url.PathUnescape(parts[0])
	}
	if strings.Contains(parts[2], shortenedMark) {
		return key, true
	}
	key.Name, _ = url.PathUnescape(parts[2])
	return key, key.Name != "" && Path(key) == path
}

// Directories maps the names of directories to their resources.
type Directories map[string]event.Resource

// Add makes a resource known.
func (d Directories) Add(resource event.Resource) { d[segment(string(resource))] = resource }

// KeyOf is [Parse] for any resource. It reports false unless the path names the whole key.
func KeyOf(path string) (event.Key, bool) {
	if !IsObjectPath(path) {
		return event.Key{}, false
	}
	directory := strings.Split(path, "/")[1]
	key, ok := Parse(path, Directories{directory: event.Resource(directory)})
	return key, ok && key.Name != ""
}
