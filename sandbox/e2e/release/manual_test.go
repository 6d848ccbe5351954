package release_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var (
	fenced   = regexp.MustCompile("(?ms)^ *```\\w*\n(.*?)^ *```$")
	console  = regexp.MustCompile("(?ms)^ *```console\n.*?^ *```$")
	codeSpan = regexp.MustCompile("`([^`\n]+)`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	// GitHub leaves these out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// page is the text of a Markdown file.
type page string

// readManual returns the pages by their path in the checkout.
func readManual(t *testing.T) map[string]page {
	t.Helper()
	paths, err := filepath.Glob(inCheckout(t, "docs", "*.md"))
	reference, referenceErr := filepath.Glob(inCheckout(t, "docs", "reference", "*.md"))
	Must(t, errors.Join(err, referenceErr))
	paths = append(paths, reference...)
	manual := map[string]page{}
	for _, path := range append(paths, inCheckout(t, "README.md"), inCheckout(t, "CHANGELOG.md"), inCheckout(t, "CONTRIBUTING.md")) {
		content, err := os.ReadFile(path)
		Must(t, err)
		manual[strings.TrimPrefix(path, inCheckout(t)+"/")] = page(content)
	}
	return manual
}

func captures(pattern *regexp.Regexp, text string) (all []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func (p page) prose() string { return fenced.ReplaceAllString(string(p), "") }

// code returns the blocks and the spans.
func (p page) code() []string {
	// Tests run the console blocks, which also hold output.
	return append(captures(fenced, console.ReplaceAllString(string(p), "")), captures(codeSpan, p.prose())...)
}

func anchor(title string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
}

func (p page) anchors() (anchors []string) {
	for _, title := range captures(heading, p.prose()) {
		anchors = append(anchors, anchor(title))
	}
	return anchors
}

func TestLinksAndAnchorsResolve(t *testing.T) {
	manual, anchors := readManual(t), 0
	for path, text := range manual {
		for _, target := range captures(link, text.prose()) {
			if strings.Contains(target, "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(target, "#")
			if file = filepath.Join(filepath.Dir(path), file); strings.HasPrefix(target, "#") {
				file = path
			}
			if _, err := os.Stat(inCheckout(t, file)); err != nil {
				t.Errorf("%s links to %s, which is no file", path, target)
			} else if hasAnchor && !slices.Contains(manual[file].anchors(), anchor) {
				t.Errorf("%s links to %s, which is no heading", path, target)
			} else if hasAnchor {
				anchors++
			}
		}
	}
	if anchors == 0 {
		t.Error("found no links to check")
	}
}
