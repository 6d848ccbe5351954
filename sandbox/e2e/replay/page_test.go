// Package replay_test runs the commands of docs/reference/replay.md with the real NATS CLI.
package replay_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/checkout"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```sh\n(.*?)```")
	subjectCell = regexp.MustCompile("(?m)^\\| \\w+ `([^`]+)`.*\\| `(k8s\\.[^`]+)` \\|$")
)

// page hands out the manual's commands, and remembers which it has not.
type page struct {
	text   string
	blocks map[string][]string
	unused map[string]bool
}

func readPage(t *testing.T) *page {
	t.Helper()
	root, err := checkout.Root()
	Must(t, err)
	text, err := os.ReadFile(filepath.Join(root, "docs", "reference", "replay.md"))
	Must(t, err)
	p := &page{text: string(text), blocks: map[string][]string{}, unused: map[string]bool{}}
	for section := range strings.SplitSeq(p.text, "\n## ") {
		heading, body, _ := strings.Cut(section, "\n")
		for _, match := range codeBlock.FindAllStringSubmatch(body, -1) {
			p.blocks[heading] = append(p.blocks[heading], match[1])
			p.unused[match[1]] = true
		}
	}
	Must(t, Equal("blocks of sh, of all blocks", 2*len(p.unused), strings.Count(p.text, "```")))
	return p
}

// block returns a section's nth block of commands, counting from 0.
func (p *page) block(t *testing.T, heading string, n int) string {
	t.Helper()
	if n >= len(p.blocks[heading]) {
		t.Fatalf("section %q has no block %d", heading, n)
	}
	delete(p.unused, p.blocks[heading][n])
	return p.blocks[heading][n]
}

// subjects returns the table of spellings, by the object's name.
func (p *page) subjects() map[string]string {
	subjects := map[string]string{}
	for _, row := range subjectCell.FindAllStringSubmatch(p.text, -1) {
		subjects[row[1]] = row[2]
	}
	return subjects
}

func TestNoCommandSubscribesToASubject(t *testing.T) {
	found := regexp.MustCompile(`(?m)^nats sub.*`).FindAllString(readPage(t).text, -1)
	Must(t, Equal("any subscriptions", len(found) > 0, true))
	for _, command := range found {
		if !strings.Contains(command, " --stream EVENTS ") {
			t.Errorf("%s lacks --stream", command)
		}
	}
}
