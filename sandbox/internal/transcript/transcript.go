// Package transcript runs the console blocks of a page of the manual, and compares the output with the page's.
package transcript

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/checkout"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var (
	block  = regexp.MustCompile("(?ms)^ *```console\n(.*?)^ *```$")
	prompt = regexp.MustCompile(`(?m)^ *\$ `)
	// varying is what differs between runs.
	varying = regexp.MustCompile(strings.Join([]string{
		`\d{4}-\d\d-\d\d[ T][\d:.]+(Z| ?[+-]\d{4})`,
		`\b\d[\d.]*(m?s|m(\d+s)?)\b`,
		`\b[0-9a-f]{8}-[0-9a-f-]{27}\b`,
		`-[0-9a-f]{10}\b`,
		`127\.0\.0\.1:\d+`,
		`(commit|sequence|resourceVersion|"reconcileID":) \S+`,
		`\S+_[a-z2-7]{10}\b( +\S+ +\d+ +yes)?`, // A replica, and in the status its version.
	}, "|"))
)

// step is a command, and what it prints.
type step struct{ command, output string }

// Follow runs those under a heading, or all if that is empty, in a directory that has the checkout's
// deploy and examples. A command that ends in & runs until the test ends. One whose output
// differs is repeated, as a reader would, and "..." stands for any text.
func Follow(t *testing.T, page, heading string, env []string) {
	t.Helper()
	root, err := checkout.Root()
	testbed.Must(t, err)
	dir := t.TempDir()
	for _, name := range []string{"deploy", "examples"} {
		testbed.Must(t, os.Symlink(filepath.Join(root, name), filepath.Join(dir, name)))
	}
	env = append([]string{"SWITCHYARD_HTTP_ADDR=127.0.0.1:0", "HOME=" + t.TempDir()}, env...)
	for _, s := range readSteps(t, filepath.Join(root, page), heading) {
		if command, goesOn := strings.CutSuffix(s.command, " &"); goesOn {
			start(t, dir, command, env)
			continue
		}
		var first string
		testbed.Eventually(t, func() error {
			shell := testbed.Shell(t.Context(), t, s.command, env...)
			shell.Dir = dir
			output, err := shell.CombinedOutput()
			if first == "" {
				first = string(output)
			}
			if err != nil || !Matches(s.output, string(output)) {
				return fmt.Errorf("%s: %s ends with %s, and prints\n%s\nand at first printed\n%s", page, s.command, shell.ProcessState, output, first)
			}
			return nil
		})
	}
}

func readSteps(t *testing.T, path, heading string) (steps []step) {
	t.Helper()
	content, err := os.ReadFile(path)
	testbed.Must(t, err)
	text := string(content)
	if heading != "" {
		_, text, _ = strings.Cut(text, "\n## "+heading+"\n")
		text, _, _ = strings.Cut(text, "\n## ")
	}
	for _, match := range block.FindAllStringSubmatch(text, -1) {
		for _, entry := range prompt.Split(match[1], -1)[1:] {
			command, output, _ := strings.Cut(entry, "\n")
			steps = append(steps, step{command, output})
		}
	}
	testbed.Must(t, testbed.Equal(path+" has commands under "+heading, len(steps) > 0, true))
	return steps
}

func start(t *testing.T, dir, command string, env []string) {
	t.Helper()
	shell := testbed.Shell(t.Context(), t, `cd "$0" && exec `+command, env...)
	process, err := proc.Start(proc.Spec{Name: command, Path: shell.Path, Args: append(shell.Args[1:], dir), Env: shell.Environ(), LogFile: filepath.Join(t.TempDir(), "log")})
	testbed.Must(t, err)
	t.Cleanup(func() {
		if !process.Running() {
			t.Error(process.Err())
		}
		process.Kill()
	})
}

// Matches reports whether a page shows that output, but for spaces and what varies.
func Matches(shown, output string) bool {
	plain := func(text string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(text, "#")), " ")
	}
	parts := strings.Split(shown, "...")
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(plain(part))
	}
	return regexp.MustCompile("^" + strings.Join(parts, ".*") + "$").MatchString(plain(output))
}
