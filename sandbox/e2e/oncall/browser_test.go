package oncall_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/switchyard-k8s/switchyard/internal/testing/tooltest"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var screenshots = flag.String("screenshots", "", "`directory` to save pictures of the web view in")

// browser is a tab of a real Chromium. Any error in its console, as of a script or of the policy, fails the test.
type browser struct {
	t    *testing.T
	tab  context.Context
	root string
}

func openBrowser(t *testing.T, root string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(tooltest.Find(t, "chromium", "chromium-browser", "google-chrome")),
		// Its own sandbox needs privileges that a container lacks, and it can reach only loopback.
		chromedp.NoSandbox, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.DisableGPU, chromedp.Flag("hide-scrollbars", true))
	var listening sync.WaitGroup
	t.Cleanup(listening.Wait)
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	b := browser{t, tab, root}
	b.resize(1360, 860)
	console := chromedp.Console(tab)
	listening.Go(func() {
		for message, err := range console {
			// The page itself reports an answer that is not 200.
			if err == nil && message.Source != "network" && (message.Type == "error" || message.Type == chromedp.ConsoleException) {
				t.Errorf("the console says: %s", message.Text)
			}
		}
	})
	return b
}

func (b browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	Must(b.t, chromedp.Do(b.tab, action))
}

func (b browser) resize(width, height int64) { b.do(chromedp.EmulateViewport(width, height)) }

func (b browser) open(page string) { b.do(chromedp.Navigate(b.root + page)) }

func (b browser) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

// await waits until the value of an expression has all of the texts, and returns it. Runs of spaces count as one.
func (b browser) await(expression string, texts ...string) string {
	b.t.Helper()
	return awaitTexts(b.t, func() (string, error) {
		value, err := chromedp.Run(b.tab, chromedp.Evaluate[string](`document.readyState == "complete" ? String(`+expression+`) : ""`))
		return strings.Join(strings.Fields(value), " "), err
	}, texts...)
}

// see waits for texts that are visible.
func (b browser) see(selector string, texts ...string) string {
	b.t.Helper()
	return b.await(fmt.Sprintf("document.querySelector(%q)?.innerText", selector), texts...)
}

func (b browser) save(name string) {
	b.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(b.tab, chromedp.CaptureScreenshot())
		Must(b.t, err)
		Must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}
