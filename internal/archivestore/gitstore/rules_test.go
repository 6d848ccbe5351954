package gitstore_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
)

func TestOnlyWhatGitAddWouldStoreIsPushed(t *testing.T) {
	remote := gittest.NewRemote(t)
	gittest.Commit(t, remote, map[string]string{
		".gitattributes": "*.yaml text eol=crlf diff=yaml linguist-generated\nvault/*.yaml filter=crypt\nvault/open.yaml !filter\n*.txt filter=lfs\n",
		".gitignore":     "secret-*.yaml\n!secret-public.yaml\n.*\n!.git*\n",
	})
	w := newWriter(t, gitstore.Options{URL: remote})
	for path, want := range map[string]string{"vault/a.yaml": "filter=crypt", "shop/secret-db.yaml": "line 1 of .gitignore"} {
		if err := w.try(path, "clear"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", path, err)
		}
	}
	for _, path := range []string{"a.yaml", "vault/open.yaml", "secret-public.yaml", ".switchyard-archive", ".switchyard-files/a.txt"} {
		w.put(path, "1\n")
		w.put(path, "2\n")
	}
	expectFiles(t, remote, ".gitattributes .gitignore .switchyard-archive .switchyard-files/a.txt a.yaml secret-public.yaml vault/open.yaml")
	expect(t, w.dir, "", "ls-files", "--others")

	gittest.WriteFile(t, filepath.Join(w.dir, ".git/info/attributes"), "a.yaml filter=local\n")
	if err := w.try("a.yaml", "3\n"); !strings.Contains(fmt.Sprint(err), "filter=local") {
		t.Errorf("an attribute that is not committed gave %v", err)
	}
}
