// Package oncall_test looks at the whole sandbox as someone on call does: with the CLI, and with the web view in Chromium.
package oncall_test

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/stack"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// desk is a shell on a sandbox.
type desk struct {
	*stack.Stack
	t   *testing.T
	env []string
}

func TestOnCall(t *testing.T) {
	whole, err := stack.Start(t.Context(), stack.Options{Dir: t.TempDir(), Replicas: 2, Progress: log.New(t.Output(), "", 0)})
	Must(t, err)
	t.Cleanup(whole.Stop)
	bin, err := infra.FindBinDir()
	Must(t, err)
	env := append(whole.Infra.Env(), "HOME="+t.TempDir(), "PATH="+bin+":/usr/bin:/bin")
	t.Run("every service says what it did", func(t *testing.T) { desk{whole, t, env}.checkNotes() })
	t.Run("the web view", func(t *testing.T) { desk{whole, t, env}.checkWebView() })
}

func (d desk) try(script string) (string, error) { return Script(d.t, script, d.env...) }

func (d desk) do(script string) string {
	d.t.Helper()
	output, err := d.try(script)
	Must(d.t, err)
	return output
}

func (d desk) apply(manifest string) {
	d.t.Helper()
	d.do("kubectl apply -f - <<'END'\n" + manifest + "\nEND")
}

// awaitTexts waits until what read returns has all of the texts, and returns it.
func awaitTexts(t *testing.T, read func() (string, error), texts ...string) (output string) {
	t.Helper()
	Eventually(t, func() (err error) {
		output, err = read()
		if i := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(output, text) }); err == nil && i >= 0 {
			return fmt.Errorf("want %q in: %s", texts[i], output)
		}
		return err
	})
	return output
}

func (d desk) await(script string, texts ...string) string {
	d.t.Helper()
	return awaitTexts(d.t, func() (string, error) { return d.try(script) }, texts...)
}
