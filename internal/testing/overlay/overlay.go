// Package overlay builds programs from edited source, and leaves the source as it is.
package overlay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Edit replaces a text that must stand once in a file.
type Edit struct{ File, Old, New string }

// Overlay holds the edited copies of files.
type Overlay struct {
	t      *testing.T
	dir    string
	copies map[string]string
}

// New returns an overlay with no edits.
func New(t *testing.T) *Overlay {
	return &Overlay{t: t, dir: t.TempDir(), copies: map[string]string{}}
}

// Apply makes edits to files below root, and fails the test if one no longer fits.
func (o *Overlay) Apply(root string, edits ...Edit) *Overlay {
	o.t.Helper()
	for _, edit := range edits {
		original := filepath.Join(root, edit.File)
		text, err := os.ReadFile(cmp.Or(o.copies[original], original))
		o.check(err)
		if count := strings.Count(string(text), edit.Old); count != 1 {
			o.t.Fatalf("%s has %q %d times, want once: mend that edit", edit.File, edit.Old, count)
		}
		o.copies[original] = cmp.Or(o.copies[original], filepath.Join(o.dir, fmt.Sprint(len(o.copies), ".go")))
		o.check(os.WriteFile(o.copies[original], []byte(strings.Replace(string(text), edit.Old, edit.New, 1)), 0o600))
	}
	return o
}

// Build returns the program of the package in dir, which it is named after.
func (o *Overlay) Build(dir string, tags ...string) string {
	o.t.Helper()
	index, program := filepath.Join(o.dir, "overlay.json"), filepath.Join(o.dir, filepath.Base(dir))
	text, err := json.Marshal(struct{ Replace map[string]string }{o.copies})
	o.check(err)
	o.check(os.WriteFile(index, text, 0o600))
	build := exec.CommandContext(o.t.Context(), "go", "build", "-tags", strings.Join(tags, ","), "-ldflags", "-s -w", "-overlay", index, "-o", program, ".")
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		o.t.Fatalf("build %s: %v\n%s", dir, err, out)
	}
	return program
}

func (o *Overlay) check(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}
