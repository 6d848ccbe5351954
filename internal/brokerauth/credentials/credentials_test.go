package credentials_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/credentials"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func generate(t *testing.T, options credentials.Options) string {
	t.Helper()
	if options.Dir == "" {
		options.Dir = filepath.Join(t.TempDir(), "credentials")
	}
	must(t, credentials.Generate(options))
	return options.Dir
}

func numbered(count int) (services []string) {
	for i := range count {
		services = append(services, fmt.Sprint("service-", i))
	}
	return services
}

func contents(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		all[path] = string(content)
		return err
	}))
	return all
}

// changed leaves out the two files that only repeat others.
func changed(t *testing.T, before map[string]string, options credentials.Options) string {
	var paths []string
	for path, content := range contents(t, generate(t, options)) {
		if content != before[path] && path != "secrets.yaml" && path != "nats-server/accounts.conf" {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return strings.Join(paths, " ")
}

func TestRunningAgainChangesOnlyWhatIsAskedFor(t *testing.T) {
	const certificate = "nats-server/tls.crt nats-server/tls.key"
	dir := generate(t, credentials.Options{Hosts: []string{"192.0.2.1", "2001:DB8::0:1"}, Services: []string{"greeter"}})
	for _, step := range []struct {
		options credentials.Options
		want    string
	}{
		{credentials.Options{}, ""},
		{credentials.Options{Rotate: []string{" Greeter"}}, "greeter/password nats-server/users.json"},
		{credentials.Options{Services: []string{"second"}}, "nats-server/users.json second/ca.crt second/password"},
		{credentials.Options{Rotate: []string{"watcher"}}, "nats-server/users.json watcher/password"},
		{credentials.Options{Hosts: []string{"Broker.example"}}, certificate},
		{credentials.Options{Rotate: []string{"nats-server"}}, certificate},
		{credentials.Options{Hosts: []string{"broker.example", "192.0.2.1", "2001:DB8::0:1"}}, ""},
	} {
		step.options.Dir = dir
		if got := changed(t, contents(t, dir), step.options); got != step.want {
			t.Errorf("%+v changed %q, want %q", step.options, got, step.want)
		}
	}
}

func TestSecondRunChangesNothing(t *testing.T) {
	dir := generate(t, credentials.Options{Services: []string{"greeter"}})
	before := contents(t, dir)
	if !maps.Equal(before, contents(t, generate(t, credentials.Options{Dir: dir}))) {
		t.Error("the directory changed")
	}
}

func TestServiceLosesItsAccountWithItsDirectory(t *testing.T) {
	dir := generate(t, credentials.Options{Services: []string{"greeter"}})
	must(t, os.RemoveAll(filepath.Join(dir, "greeter")))
	for path, content := range contents(t, generate(t, credentials.Options{Dir: dir})) {
		if strings.Contains(path+content, "greeter") {
			t.Errorf("%s still has the service", path)
		}
	}
}

func TestNewAuthorityReachesEveryoneAndIsReported(t *testing.T) {
	for _, rotate := range [][]string{{"nats-ca"}, nil} {
		var reported string
		report := func(line string) { reported += line }
		dir := generate(t, credentials.Options{Report: report})
		before := contents(t, generate(t, credentials.Options{Dir: dir, Report: report}))
		if rotate == nil {
			must(t, os.RemoveAll(filepath.Join(dir, "nats-ca")))
		}
		after := contents(t, generate(t, credentials.Options{Dir: dir, Rotate: rotate, Report: report}))
		for path, old := range before {
			if isPEM := strings.HasPrefix(old, "-----BEGIN"); path != credentials.SecretsFile && isPEM == (after[path] == old) {
				t.Errorf("--rotate %v: %s changed is %v", rotate, path, !isPEM)
			}
		}
		if strings.Count(reported, "The authority is new") != 1 {
			t.Errorf("--rotate %v reported %q", rotate, reported)
		}
	}
}

func TestFilesThatAnEditorSavedAreReadAsTheyWere(t *testing.T) {
	dir := generate(t, credentials.Options{})
	before := contents(t, dir)
	for path, content := range before {
		must(t, os.WriteFile(filepath.Join(dir, path), []byte("\ufeff"+strings.ReplaceAll(content, "\n", " \r\n")+"\r\n"), 0o600))
	}
	if got := changed(t, before, credentials.Options{Dir: dir}); got != "" {
		t.Errorf("%s changed", got)
	}
}

func TestCredentialsStayPrivate(t *testing.T) {
	repository := t.TempDir()
	must(t, exec.Command("git", "init", repository).Run())
	dir := generate(t, credentials.Options{Dir: filepath.Join(repository, "anywhere"), Namespace: "other"})
	status, err := exec.Command("git", "-C", repository, "status", "--porcelain").Output()
	if err != nil || len(status) > 0 {
		t.Errorf("git would commit %q (%v)", status, err)
	}
	all := contents(t, dir)
	for path, content := range all {
		if info, err := os.Stat(filepath.Join(dir, path)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
		if filepath.Base(path) == "password" && strings.Contains(all["nats-server/accounts.conf"]+all["nats-server/users.json"], content) {
			t.Errorf("the broker's accounts have %s in clear", path)
		}
	}

	var names []string
	for _, document := range strings.Split(all["secrets.yaml"], "---\n")[1:] {
		var secret corev1.Secret
		must(t, yaml.UnmarshalStrict([]byte(document), &secret))
		names = append(names, secret.Namespace+"/"+secret.Name)
		for key, value := range secret.Data {
			if path := strings.TrimSuffix(secret.Name, "-nats") + "/" + key; all[path] != string(value) {
				t.Errorf("%s of Secret %s is not %s", key, secret.Name, path)
			}
		}
	}
	want := "other/annotator-nats other/archiver-nats other/avi-sync-nats other/calico-sync-nats other/machine-actuator-nats other/nats-server other/viewer-nats other/watcher-nats"
	if got := strings.Join(names, " "); got != want {
		t.Errorf("the Secrets are %s, want %s", got, want)
	}
}

func TestBadSettingIsNamedAndWritesNothing(t *testing.T) {
	for want, options := range map[string]credentials.Options{
		`--host: "nats:4222"`:            {Hosts: []string{"nats:4222"}},
		`--namespace: "a/b"`:             {Namespace: "a/b"},
		`--service: service name "../x"`: {Services: []string{"../x"}},
		`--service: the name "operator"`: {Services: []string{"operator"}},
		`--service: the name "nats"`:     {Services: []string{"NATS"}},
		`--service: the name "watcher"`:  {Services: []string{"watcher"}},
		`and the limit is 100`:           {Services: numbered(credentials.MaxServices + 1)},
		`--rotate: "greeter" is none of`: {Rotate: []string{"greeter"}},
	} {
		options.Dir = t.TempDir()
		err := credentials.Generate(options)
		if _, bad := errors.AsType[*app.SettingError](err); !bad || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if written := contents(t, options.Dir); len(written) > 0 {
			t.Errorf("%s: %d files were written", want, len(written))
		}
	}
}

func TestDamagedOrForeignDirectoryIsLeftAlone(t *testing.T) {
	for want, damage := range map[string]struct{ path, content string }{
		"has other files in it": {".gitignore", "/bin/\n"},
		"password is empty":     {"archiver/password", "\n"},
		"nats-ca: tls:":         {"nats-ca/tls.key", "garbage"},
		"has only one of":       {"nats-ca/tls.key", ""},
	} {
		dir := generate(t, credentials.Options{})
		if path := filepath.Join(dir, damage.path); damage.content == "" {
			must(t, os.Remove(path))
		} else {
			must(t, os.WriteFile(path, []byte(damage.content), 0o600))
		}
		before := contents(t, dir)
		if err := credentials.Generate(credentials.Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if !maps.Equal(before, contents(t, dir)) {
			t.Errorf("%s: the directory changed", want)
		}
	}
}
