package gitstore_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
)

func TestFailedWriteLeavesNoLitter(t *testing.T) {
	git, err := exec.LookPath("git")
	must(t, err)
	w := newWriter(t, gitstore.Options{})
	w.put("a", "1")
	large := make([]byte, 4<<20)
	_, _ = rand.Read(large)

	// A limit on the size of git's files stands in for a full disk.
	path, limited := os.Getenv("PATH"), t.TempDir()
	must(t, os.Symlink(git, filepath.Join(limited, "real-git")))
	must(t, os.WriteFile(filepath.Join(limited, "git"), []byte("#!/bin/sh\nulimit -c 0\nulimit -f 1000\nexec real-git \"$@\"\n"), 0o700))
	t.Setenv("PATH", limited+":"+path)
	if w.try("large", string(large)) == nil {
		t.Fatal("the write succeeded")
	}
	if litter, err := filepath.Glob(filepath.Join(w.dir, ".git/objects/*/tmp_*")); err != nil || len(litter) > 0 {
		t.Errorf("it left %q, %v", litter, err)
	}
	t.Setenv("PATH", path)
	w.put("large", string(large))
	expectFiles(t, w.dir, "a large")
}

func TestPushThatHasBegunOutlastsItsContext(t *testing.T) {
	remote := gittest.NewRemote(t)
	server := gittest.Serve(t, remote, httptest.NewServer)
	w := newWriter(t, gitstore.Options{URL: server.Remote, Username: gittest.Username, PasswordFile: gittest.WriteFile(t, filepath.Join(t.TempDir(), "password"), gittest.Password)})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if gittest.IsPush(r) {
			cancel()
		}
		next.ServeHTTP(w, r)
	})
	must(t, w.Update(ctx, func(tree store.Tree) (string, error) { return "Write", tree.Write("a", []byte("1")) }))
	expectFiles(t, remote, "a")
	expectFiles(t, w.dir, "a")
}
