package ui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// serveWithoutBroker returns the address.
func serveWithoutBroker(t *testing.T) string {
	address := make(chan string)
	var serving sync.WaitGroup
	serving.Go(func() {
		defer close(address)
		dial := func(context.Context) (*stream.Conn, error) { return nil, errors.New("it is <away>") }
		if err := Serve(t.Context(), Config{Dial: dial}, func(at string) { address <- at }); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(serving.Wait)
	return <-address
}

func fetch(t *testing.T, method, address, header, value string) (code int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	if header == "Host" {
		request.Host = value
	} else if header != "" {
		request.Header.Set(header, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if csp := response.Header.Get("Content-Security-Policy"); err != nil || !strings.HasPrefix(csp, "default-src 'none';") || strings.Contains(csp, "unsafe") {
		t.Errorf("%s: the policy is %q, %v", address, csp, err)
	}
	return response.StatusCode, string(text)
}

func TestOnlyTheOwnBrowserIsServed(t *testing.T) {
	root := serveWithoutBroker(t)
	parsed, _ := url.Parse(root)
	origin := "http://" + parsed.Host
	for _, test := range []struct {
		method, address, header, value string
		want                           int
	}{
		{http.MethodGet, root, "Origin", origin, http.StatusOK},
		{http.MethodGet, root + "static/app.js", "Host", "localhost:1234", http.StatusOK},
		{http.MethodGet, root, "Host", "example.com", http.StatusMisdirectedRequest},
		{http.MethodGet, root, "Host", "localhost.example.com", http.StatusMisdirectedRequest},
		{http.MethodGet, root, "Origin", "http://127.0.0.1:1", http.StatusForbidden},
		{http.MethodGet, root, "Origin", "null", http.StatusForbidden},
		{http.MethodGet, root, "Sec-Fetch-Site", "cross-site", http.StatusForbidden},
		{http.MethodGet, origin + "/", "", "", http.StatusForbidden},
		{http.MethodGet, origin + "/static/app.js", "", "", http.StatusForbidden},
		{http.MethodGet, root[:len(root)-2] + "_/", "", "", http.StatusForbidden},
		{http.MethodPost, root, "", "", http.StatusMethodNotAllowed},
		{http.MethodGet, root + "changes?q=" + strings.Repeat("x", maxQueryBytes), "", "", http.StatusRequestURITooLong},
	} {
		code, body := fetch(t, test.method, test.address, test.header, test.value)
		if code != test.want || (code != http.StatusOK && strings.Contains(body, parsed.Path)) {
			t.Errorf("%+.100v: got %d: %.200s", test, code, body)
		}
	}
}

func TestEveryPageSaysThatThereIsNoBroker(t *testing.T) {
	root := serveWithoutBroker(t)
	for page, want := range map[string]string{
		"":                            "Waiting for the broker",
		"changes?q=%22%3E%3Cb%3E":     `value="&#34;&gt;&lt;b&gt;"`,
		"changes?since=soon":          "soon",
		"changes?source=archive":      "--git-url",
		"compare":                     "--git-url",
		"objects":                     "Still reading",
		"object?kind=nodes&name=%1Ba": `\x1ba`,
		"object":                      "names no object",
	} {
		if _, body := fetch(t, http.MethodGet, root+page, "", ""); !strings.Contains(body, "Cannot read the broker.</strong> it is &lt;away&gt;") || !strings.Contains(body, want) {
			t.Errorf("%s lacks the banner or %q: %s", page, want, body)
		}
	}
}

func TestDiffsShowNoSecretValue(t *testing.T) {
	for _, object := range []func(value string) manifest.Object{
		func(value string) manifest.Object {
			return manifest.Object{"apiVersion": "v1", "kind": "Secret", "data": manifest.Object{"key": value}, "metadata": manifest.Object{"annotations": manifest.Object{"copy": value}}}
		},
		func(value string) manifest.Object {
			return manifest.Object{"apiVersion": "v1", "kind": "ConfigMap", "data": manifest.Object{"url": "postgres://app:" + value + "@db/shop"}}
		},
	} {
		for _, d := range []diff{
			compareVersions(nil, object("hunter2one"), wholeLines), compareVersions(object("hunter2one"), object("hunter2two"), wholeLines), compareVersions(object("hunter2two"), nil, wholeLines),
		} {
			if text := fmt.Sprint(d); strings.Contains(text, "hunter2") || (len(d.Lines) == 0 && d.Note == "") {
				t.Errorf("the diff is %s", text)
			}
		}
	}
}

func TestDiffMarksWhatChangedInALine(t *testing.T) {
	d := compareVersions(manifest.Object{"image": "shöp:1.9"}, manifest.Object{"image": "shüp:1.9"}, wholeLines)
	if len(d.Lines) != 2 || d.Lines[0].Mark != "ö" || d.Lines[1].Mark != "ü" || d.Added != 1 || d.Removed != 1 {
		t.Errorf("the diff is %+v", d)
	}
}

func TestRestoreCommandKeepsNamesAsText(t *testing.T) {
	const name = `it's $(echo no) "a" \ *`
	a, commit := &archive{restoreFlags: []string{"--local-dir", "my archive"}}, strings.Repeat("a", 40)
	offer := a.restoreObject("", commit, event.Key{Resource: "roles", Name: name})
	words, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s|' `+offer.Command).Output()
	if want := "archiver|restore|roles/" + name + "|--commit|aaaaaaaaaaaa|--existing|update|--local-dir|my archive|"; err != nil || string(words) != want {
		t.Errorf("the shell reads %s, %v", words, err)
	}
	if offer := a.restoreObject("", commit, event.Key{Resource: "roles", Name: "a\nb"}); offer != nil {
		t.Errorf("a command of two lines is offered: %q", offer.Command)
	}
}

func TestConcealedPlacesAreHidden(t *testing.T) {
	places, err := credential.ParseRules([]string{"licences.example.com:spec.key"})
	s := &server{concealed: credential.Rules{Added: places}}
	object, decodeErr := s.decode(event.Key{Resource: "licences.example.com"}, []byte(`{"kind": "Licence", "spec": {"key": "hunter2", "seats": "twelve"}}`))
	if text := fmt.Sprint(compareVersions(nil, object, wholeLines)); errors.Join(err, decodeErr) != nil || strings.Contains(text, "hunter2") || !strings.Contains(text, "twelve") {
		t.Errorf("the diff is %s: %v, %v", text, err, decodeErr)
	}
}
