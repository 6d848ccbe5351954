package gitstore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

// rules asks git what "git add" would make of a file. fast-import goes round
// that, and would push in clear what a repository means to encrypt or to ignore.
type rules struct{ attributes, ignores batch }

func newRules(ctx context.Context, g git) rules {
	return rules{
		attributes: batch{ctx: ctx, git: g, args: []string{"check-attr", "--stdin", "-z", "filter", "working-tree-encoding"}},
		ignores:    batch{ctx: ctx, git: g, args: []string{"check-ignore", "--stdin", "-z", "--no-index", "--verbose", "--non-matching"}},
	}
}

// check fails unless git would store the file just as it is.
func (r *rules) check(path string, tracked bool) error {
	// The ledger has only the names of files, which no filter hides.
	if strings.HasPrefix(path, store.LedgerDir+"/") {
		return nil
	}
	// The path, the attribute and its value, for each.
	fields, err := r.attributes.ask(path, 6)
	for ; len(fields) > 0; fields = fields[3:] {
		if value := fields[2]; value != "unspecified" && value != "unset" {
			return fmt.Errorf("the repository's attributes ask for %s=%s, which the archiver cannot apply: use --age-recipients, or exclude these objects", fields[1], value)
		}
	}
	// The archive's own hidden files hold nothing of the cluster's.
	if err != nil || tracked || strings.HasPrefix(path, ".") {
		return err
	}
	// The file and the line of the last pattern that matches, the pattern, and the path.
	fields, err = r.ignores.ask(path, 4)
	if err == nil && fields[2] != "" && !strings.HasPrefix(fields[2], "!") {
		return fmt.Errorf("line %s of %s ignores it: change that, or exclude these objects", fields[1], fields[0])
	}
	return err
}

func (r *rules) close() error { return errors.Join(r.attributes.close(), r.ignores.close()) }
