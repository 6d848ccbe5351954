// Package flannel knows the Node annotations that flanneld reads and writes.
package flannel

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultPrefix is the default of flanneld's --kube-annotation-prefix.
const DefaultPrefix Prefix = "flannel.alpha.coreos.com/"

// Prefix begins the key of each of flannel's annotations. It ends in "/" or "-".
type Prefix string

var (
	// flanneld checks only how the domain ends.
	domainEnding = regexp.MustCompile(`[a-z0-9_-]\.[a-z0-9_-]+$`)
	stemPattern  = regexp.MustCompile(`^[a-z0-9_-]+-$`)
)

// ParsePrefix reads a prefix as flanneld does. It also refuses one that flanneld
// would start with, but whose keys the API server would never store.
func ParsePrefix(text string) (Prefix, error) {
	domain, stem, _ := strings.Cut(text, "/")
	if stem != "" && !strings.HasSuffix(stem, "-") {
		stem += "-"
	}
	switch {
	case strings.Contains(stem, "/"):
		return "", errors.New("use at most one slash")
	case !domainEnding.MatchString(domain):
		return "", errors.New("begin with a lower-case domain that has a dot, such as example.com")
	case stem != "" && !stemPattern.MatchString(stem):
		return "", errors.New("after the slash, use a name of lower-case letters, digits, _ and -")
	}
	prefix := Prefix(domain + "/" + stem)
	longest := prefix.OverwriteKey(IPv6)
	// The API server ignores letter case when it checks an annotation's key.
	if problems := validation.IsQualifiedName(strings.ToLower(longest)); len(problems) > 0 {
		return "", fmt.Errorf("%s is not a legal annotation: %s", longest, problems[0])
	}
	return prefix, nil
}
