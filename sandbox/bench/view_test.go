package bench_test

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const requestsPerPage = 20

var viewAddress = regexp.MustCompile(`http://\S+/`)

// measureWebView times the slowest of a few requests for each page, of which the first finds nothing cached.
func (r *rig) measureWebView() {
	r.startBroker(1)
	r.ready(r.startWatcher("configmaps"))
	total := r.fill(0, r.all) // The watcher sees each come, so each is a change too.
	r.awaitCount(total, r.startProbe())
	archive := filepath.Join(r.dir, "archive")
	archiver := r.startOurs("archiver", "archiver", "--local-dir="+archive, "--commit-interval=1s")
	awaitArchived := func(i int, text string) {
		r.until("the archive is current", func() bool {
			file, _ := gittest.Try(archive, "show", "HEAD:default/configmaps/"+configMapName(i)+".yaml")
			behind, err := archiver.Metric("switchyard_oldest_pending_seconds")
			return strings.Contains(file, text) && err == nil && behind == 0
		})
	}
	awaitArchived(r.all-1, "value")
	first := gittest.Run(r.t, archive, "rev-parse", "HEAD")
	r.relabel(r.all/10, "changed")
	awaitArchived(r.all/10-1, "changed")

	layout, err := infra.NewLayout(r.dir, "")
	Must(r.t, err)
	spec := layout.Spec("ui", "switchyard", "ui", "--local-dir="+archive)
	spec.Env = r.loginEnv(stream.Viewer)
	began := time.Now()
	view, err := proc.Start(spec)
	Must(r.t, err)
	defer view.Kill()
	r.until("the view has read the stream", func() bool {
		body, err := probe.Get(r.t.Context(), viewAddress.FindString(view.Log())+"objects")
		return err == nil && !strings.Contains(string(body), "Still reading")
	})
	r.ours(fmt.Sprintf("Web view of %d objects: start", r.all), "s", time.Since(began).Seconds())

	for _, page := range []struct{ name, path, shows string }{
		{"overview", "", "annotator"},
		{"changes", "changes", "changed"},
		{"changes, a search that reads all", "changes?q=" + url.QueryEscape("cm-0 created"), "cm-0"},
		{"objects", "objects?q=cm", "cm-0"},
		{"one object", "object?kind=cm&name=cm-0", "changed"},
		{"the archive's changes", "changes?source=archive", "archiver restore"},
		{"one object in the archive", "changes?source=archive&kind=cm&namespace=default&name=cm-0", "archiver restore"},
		{"two times compared", "compare?since=" + first, "archiver restore"},
	} {
		name, slowest := fmt.Sprintf("Web view of %d objects: %s", r.all, page.name), time.Duration(0)
		for range requestsPerPage {
			began := time.Now()
			body, err := probe.Get(r.t.Context(), viewAddress.FindString(view.Log())+page.path)
			slowest = max(slowest, time.Since(began))
			Must(r.t, errors.Join(err, Equal(name+" shows "+page.shows, strings.Contains(string(body), page.shows), true)))
		}
		r.ours(name, "ms", 1000*slowest.Seconds())
		r.target(name, atMost(300))
	}
	r.ours(fmt.Sprintf("Web view of %d objects: memory", r.all), "MiB", r.usageOf(view).peakMiB)
}
