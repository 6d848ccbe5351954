package gitstore_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap/zaptest"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
)

func TestMain(m *testing.M) {
	// The user's own settings must not decide a test.
	if errors.Join(os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull), os.Setenv("GIT_CONFIG_NOSYSTEM", "1")) != nil {
		os.Exit(1)
	}
	m.Run()
}

type writer struct {
	*gitstore.Repository
	t      *testing.T
	dir    string
	resets int
}

func newWriter(t *testing.T, options gitstore.Options) *writer {
	t.Helper()
	if options.Dir == "" {
		options.Dir = filepath.Join(t.TempDir(), "with space")
	}
	if options.Timeout == 0 {
		options.Timeout = time.Minute
	}
	repository, err := gitstore.New(options, "Archiver <archiver@localhost>", zaptest.NewLogger(t))
	must(t, err)
	w := &writer{Repository: repository, t: t, dir: options.Dir}
	w.OnReset = func() { w.resets++ }
	return w
}

// try writes a file, or removes it if the content is empty.
func (w *writer) try(path, content string) error {
	return w.Update(w.t.Context(), func(tree store.Tree) (string, error) {
		switch {
		case content == "":
			return "Remove", tree.Remove(path)
		case tree.Holds(path, []byte(content)):
			return "", nil
		}
		return "Write", tree.Write(path, []byte(content))
	})
}

func (w *writer) put(path, content string) {
	w.t.Helper()
	must(w.t, w.try(path, content))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, dir, want string, args ...string) {
	t.Helper()
	if got := strings.Join(strings.Fields(gittest.Run(t, dir, args...)), " "); got != want {
		t.Errorf("git %s gave %q, want %q", strings.Join(args, " "), got, want)
	}
}

func expectFiles(t *testing.T, dir, want string) {
	t.Helper()
	expect(t, dir, want, "ls-tree", "-r", "--name-only", "HEAD")
}

func TestWithoutARemoteItCommitsAndLeavesPeoplesEditsAlone(t *testing.T) {
	outer := t.TempDir()
	gittest.Run(t, outer, "init")
	w := newWriter(t, gitstore.Options{Dir: filepath.Join(outer, "archive")})
	w.put("a/b.yaml", "1")
	gittest.WriteFile(t, filepath.Join(w.dir, "README"), "committed")
	gittest.Run(t, w.dir, "add", "README")
	gittest.Run(t, w.dir, "commit", "-m", "By hand")
	gittest.WriteFile(t, filepath.Join(w.dir, "README"), "edited")
	gittest.WriteFile(t, filepath.Join(w.dir, "staged"), "x")
	gittest.Run(t, w.dir, "add", "staged")

	const odd = "we\"ird\\ \n*.yaml"
	for _, content := range []string{"1", "1", "2", ""} {
		w.put(odd, content)
	}
	w.put("a/b.yaml", "")
	w.put("c.yaml", "3")
	expectFiles(t, w.dir, "README c.yaml")
	expect(t, w.dir, "7", "rev-list", "--count", "HEAD")
	expect(t, w.dir, "M README A staged", "status", "--short")
	expect(t, outer, "", "for-each-ref")
}

func TestWritersShareABranchWithEachOtherAndWithPeople(t *testing.T) {
	remote := gittest.NewRemote(t)
	shared := t.TempDir()
	var writers sync.WaitGroup
	for i, dir := range []string{"", "", shared, shared} {
		w := newWriter(t, gitstore.Options{URL: "file://" + remote, Dir: dir})
		writers.Go(func() {
			for n := range 5 {
				if err := w.try(fmt.Sprint("dir/", i, "-", n), "x"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	gittest.Commit(t, remote, map[string]string{"README": "hello", "file": "x"})
	w := newWriter(t, gitstore.Options{URL: remote, Dir: shared})
	w.put("last", "x")
	for _, inTheWay := range []string{"file/a.yaml", "dir"} {
		if err := w.try(inTheWay, "x"); err == nil {
			t.Errorf("%s replaced what was there", inTheWay)
		}
	}
	if files := strings.Fields(gittest.Run(t, remote, "ls-tree", "-r", "--name-only", "trunk")); len(files) != 23 {
		t.Errorf("the remote has %q", files)
	}
	expect(t, remote, "22", "rev-list", "--count", "--first-parent", "trunk")
	expect(t, shared, "", "status", "--short")
}

func TestUncommittedEditThatIsInTheWayIsKept(t *testing.T) {
	remote := gittest.NewRemote(t)
	w := newWriter(t, gitstore.Options{URL: remote})
	w.put("README", "first")
	gittest.WriteFile(t, filepath.Join(w.dir, "README"), "mine")
	gittest.Commit(t, remote, map[string]string{"README": "theirs"})
	w.put("a", "1")
	expect(t, w.dir, "theirs mine", "grep", "--untracked", "-h", "-e", "mine", "-e", "theirs")
}

func TestRefusedPushLeavesNoLocalCommit(t *testing.T) {
	remote := gittest.NewRemote(t)
	w := newWriter(t, gitstore.Options{URL: remote, Branch: "cluster/a"})
	w.put("a", "1")
	hook := gittest.WriteFile(t, filepath.Join(remote, "hooks", "pre-receive"), "#!/bin/sh\necho protected branch; exit 1\n")
	must(t, os.Chmod(hook, 0o755))
	if err := w.try("b", "1"); err == nil || !strings.Contains(err.Error(), "protected branch") {
		t.Errorf("got %v", err)
	}
	expectFiles(t, w.dir, "a")
	expect(t, remote, "a", "ls-tree", "--name-only", "cluster/a")
}

func TestLocalCommitsArePushedOrKept(t *testing.T) {
	remote := gittest.NewRemote(t)
	local := newWriter(t, gitstore.Options{Branch: "trunk"})
	local.put("a", "1")
	w := newWriter(t, gitstore.Options{URL: remote, Dir: local.dir})
	w.put("b", "1")
	local.put("ahead", "1")
	w.put("b", "1")
	expectFiles(t, remote, "a ahead b")

	local.put("diverged", "1")
	gittest.Commit(t, remote, map[string]string{"README": "x"})
	w.put("c", "1")
	expectFiles(t, remote, "README a ahead b c")
	expect(t, w.dir, "diverged", "log", "-1", "--format=", "--name-only", "--branches=unpushed-*")
	expect(t, w.dir, "", "status", "--short")
}

func TestRewrittenOrEmptiedRemoteIsFollowed(t *testing.T) {
	remote := gittest.NewRemote(t)
	gittest.Commit(t, remote, map[string]string{"old": "x"})
	gittest.Commit(t, remote, map[string]string{"a": "x"})
	w := newWriter(t, gitstore.Options{URL: remote})
	w.put("leak", "x")
	gittest.Run(t, remote, "update-ref", "refs/heads/trunk", "trunk~1")
	w.put("b", "x")
	expect(t, remote, "b a old", "log", "--format=", "--name-only")

	emptied := gittest.NewRemote(t)
	must(t, errors.Join(os.RemoveAll(remote), os.Rename(emptied, remote)))
	w.put("c", "x")
	expectFiles(t, remote, "a b c old")
	if w.resets != 2 {
		t.Errorf("%d resets were reported, want 2", w.resets)
	}
}

func TestKeptDirectoryIsReusedWhateverStateItIsIn(t *testing.T) {
	overwrite := func(pattern string) func(*testing.T, string) {
		return func(t *testing.T, gitDir string) {
			paths, _ := filepath.Glob(filepath.Join(gitDir, pattern))
			if len(paths) == 0 {
				t.Fatalf("nothing matches %s", pattern)
			}
			for _, path := range paths {
				must(t, os.Remove(path))
				gittest.WriteFile(t, path, "[garbage")
			}
		}
	}
	for name, damage := range map[string]func(*testing.T, string){
		"intact": func(*testing.T, string) {},
		"locks": func(t *testing.T, gitDir string) {
			for _, lock := range []string{"index.lock", "refs/heads/trunk.lock", "refs/switchyard/draft.lock"} {
				gittest.WriteFile(t, filepath.Join(gitDir, lock), "")
			}
		},
		"half checked out": func(t *testing.T, gitDir string) {
			gittest.WriteFile(t, filepath.Join(gitDir, "switchyard-checkout"), "")
			must(t, errors.Join(os.Remove(filepath.Join(gitDir, "index")), os.Remove(filepath.Join(gitDir, "..", "a"))))
		},
		"bad checkout note": func(t *testing.T, gitDir string) {
			gittest.WriteFile(t, filepath.Join(gitDir, "switchyard-checkout"), "garbage")
		},
		"index":      overwrite("index"),
		"HEAD":       overwrite("HEAD"),
		"config":     overwrite("config"),
		"branch":     overwrite("refs/heads/trunk"),
		"objects":    overwrite("objects/??/*"),
		"no .git":    func(t *testing.T, gitDir string) { must(t, os.RemoveAll(gitDir)) },
		"empty .git": func(t *testing.T, gitDir string) { must(t, errors.Join(os.RemoveAll(gitDir), os.Mkdir(gitDir, 0o700))) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			remote := gittest.NewRemote(t)
			first := newWriter(t, gitstore.Options{URL: remote})
			first.put("a", "1")
			damage(t, filepath.Join(first.dir, ".git"))
			newWriter(t, gitstore.Options{URL: remote, Dir: first.dir}).put("b", "1")
			expectFiles(t, remote, "a b")
			expect(t, first.dir, "", "status", "--short", "--untracked-files=no")
		})
	}
}

func TestReadVersion(t *testing.T) {
	remote := gittest.NewRemote(t)
	dir := t.TempDir()
	gittest.Run(t, dir, "clone", remote, ".")
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for i := range 3 {
		gittest.WriteFile(t, filepath.Join(dir, "a"), fmt.Sprint(i))
		gittest.Run(t, dir, "add", "a")
		tree, parents := gittest.Run(t, dir, "write-tree"), ""
		if i > 0 {
			parents = "parent " + gittest.Run(t, dir, "rev-parse", "HEAD") + "\n"
		}
		who := fmt.Sprint("A <a@localhost> ", noon.Add(time.Duration(i)*time.Hour).Unix(), " +0000")
		commit := gittest.WriteFile(t, filepath.Join(t.TempDir(), "commit"), fmt.Sprintf("tree %s\n%sauthor %s\ncommitter %[3]s\n\nx\n", tree, parents, who))
		gittest.Run(t, dir, "update-ref", "HEAD", gittest.Run(t, dir, "hash-object", "-w", "-t", "commit", commit))
	}
	gittest.Run(t, dir, "tag", "first", "HEAD~2")
	gittest.Run(t, dir, "branch", "side", "HEAD~1")
	gittest.Run(t, dir, "push", "--tags", "origin", "HEAD", "side")

	for _, options := range []gitstore.Options{{Dir: dir, Timeout: time.Minute}, {URL: "file://" + remote, Timeout: time.Minute}} {
		for version, want := range map[*gitstore.Version]string{
			{}: "2", {Commit: "side"}: "1", {Commit: "first"}: "0", {Commit: gittest.Run(t, dir, "rev-parse", "--short", "HEAD~1")}: "1",
			{At: noon.Add(time.Hour)}: "1", {At: noon.Add(time.Hour - time.Second)}: "0",
			{At: noon.Add(-time.Second)}: "no commit as early as", {Commit: "--all"}: `no commit "--all"`,
		} {
			var content []byte
			err := gitstore.ReadVersion(t.Context(), options, *version, func(files store.Files, _ gitstore.Commit) (err error) {
				content, err = files.Read("a")
				return err
			})
			if string(content) != want && (err == nil || len(want) == 1 || !strings.Contains(err.Error(), want)) {
				t.Errorf("%+v gave %q and %v, want %s", version, content, err, want)
			}
		}
	}
}
