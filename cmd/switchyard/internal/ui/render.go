package ui

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/escape"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/app"
)

//go:embed templates
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"ago": ago, "due": due, "span": span, "count": count, "objectLink": objectLink, "tone": tone,
		"local": func(at time.Time, layout string) string { return at.Local().Format(layout) },
	}).ParseFS(templateFiles, "templates/*.html"))
})

// view is a page's own part.
type view interface {
	// heading returns the name of its template, which is also that of its tab, and its title.
	heading() (name, title string)
}

// builder makes a view. With an error it may still return one, such as a form to correct.
type builder func(ctx context.Context, state state, query url.Values) (view, error)

// frame is what every page has.
type frame struct {
	Name, Title string
	Root        string
	State       state
	HasArchive  bool
	Error       string
	Body        template.HTML
}

func (s *server) render(build builder) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		page := frame{Root: s.root, State: s.monitor.state.Load(), HasArchive: s.archive != nil}
		v, err := build(ctx, page.State, r.URL.Query())
		code := http.StatusOK
		if _, bad := errors.AsType[*app.SettingError](err); bad {
			code, page.Error = http.StatusBadRequest, err.Error()
		} else if err != nil {
			code, page.Error = http.StatusBadGateway, err.Error()
		}
		page.Name, page.Title = v.heading()
		var body, whole strings.Builder
		if err = templates().ExecuteTemplate(&body, page.Name, v); err == nil {
			page.Body = template.HTML(body.String()) // A template has just escaped it.
			err = templates().ExecuteTemplate(&whole, "frame", page)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, escape.Lines(whole.String())) // The browser has left.
	})
}

func badQuery(format string, args ...any) error {
	return &app.SettingError{Message: fmt.Sprintf(format, args...)}
}

// link returns a page's address with the parameters that are set, given as names and values in turn.
func link(page string, base url.Values, pairs ...string) string {
	query := url.Values{}
	maps.Copy(query, base)
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(page+"?"+query.Encode(), "?")
}

func objectLink(key event.Key) string {
	return link("object", nil, "kind", string(key.Resource), "namespace", key.Namespace, "name", key.Name)
}

func ago(at time.Time) string { return duration.HumanDuration(max(time.Since(at), 0)) + " ago" }

func due(at time.Time) string {
	if wait := time.Until(at); wait >= time.Second {
		return "in " + duration.HumanDuration(wait)
	}
	return "now"
}

func span(seconds fleet.Seconds) string {
	switch d := seconds.Duration(); {
	case d < time.Second:
		return fmt.Sprint(max(d.Milliseconds(), 1), " ms")
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	default:
		return duration.HumanDuration(d)
	}
}

var english = message.NewPrinter(language.English)

func count(n int) string { return english.Sprint(n) }

// tone returns the class that colours a state or a result.
func tone(state string) string {
	switch state {
	case "running", "synced", "published", "created", "added":
		return "good"
	case "degraded", "stopped", "failing", "stuck", "deleted":
		return "bad"
	case "unready", "partly served", "filtered", "pausing", "paused", "unknown":
		return "warn"
	case "updated", "waiting", "in progress":
		return "info"
	}
	return "quiet"
}
