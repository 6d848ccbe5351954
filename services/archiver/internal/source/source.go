// Package source is the archive that a command reads.
package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/internal/app/moment"
	"github.com/switchyard-k8s/switchyard/internal/app/textfile"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

// Source says where an archive is, and has the keys to it.
type Source struct {
	Git        gitstore.Options
	Identities []age.Identity

	identityFile string
}

// AddFlags binds the source to flags.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.identityFile, "age-identity-file", "", "`file` of age private keys, to decrypt with; unset means $SOPS_AGE_KEY_FILE")
	s.Git.AddFlags(flags)
}

// Configure checks the flags, and reads the keys.
func (s *Source) Configure() error {
	if _, err := os.Stat(s.Git.Dir); err != nil && s.Git.URL == "" {
		return fmt.Errorf("--local-dir: %w", err)
	}
	file := cmp.Or(s.identityFile, os.Getenv("SOPS_AGE_KEY_FILE"))
	if file == "" {
		return nil
	}
	content, err := textfile.Read(file)
	if err != nil {
		return fmt.Errorf("--age-identity-file: %w", err)
	}
	if s.Identities, err = age.ParseIdentities(bytes.NewReader(content)); err != nil { // It may quote a key.
		return fmt.Errorf("--age-identity-file: %s must hold lines that start with AGE-SECRET-KEY-, and otherwise only comments", file)
	}
	return nil
}

// State is an archive at one moment.
type State struct {
	store.Files
	// Description is for people, as in "commit 1a2b3c4 of 2026-03-01T09:30:00Z".
	Description string
	// Time is that of the commit, or zero for plain files.
	Time time.Time
	// Edited holds the plain files that differ from the last commit.
	Edited []string
}

// Read passes read a commit. If neither a version nor a remote is given, it passes the directory's files as they are.
func (s *Source) Read(ctx context.Context, version gitstore.Version, read func(State) error) error {
	if cmp.Or(s.Git.URL, s.Git.Branch) != "" || !version.IsTip() {
		return gitstore.ReadVersion(ctx, s.Git, version, func(files store.Files, commit gitstore.Commit) error {
			return read(State{Files: files, Description: commit.String(), Time: commit.Time})
		})
	}
	files, err := store.Directory(s.Git.Dir).Open(ctx)
	if err != nil {
		return err
	}
	state := State{Files: files, Description: "the files in " + s.Git.Dir, Edited: gitstore.Uncommitted(ctx, s.Git)}
	return errors.Join(read(state), files.Close())
}

// AddVersionFlags binds a version to --commit and --at.
func AddVersionFlags(flags *pflag.FlagSet, version *gitstore.Version) {
	flags.StringVar(&version.Commit, "commit", "", "read the archive as of this `commit`, tag or branch")
	AddTimeFlag(flags, &version.At, "at", "read the archive as of this `time`: 2h or 1d ago, 2026-03-01 09:30 in local time, or 2026-03-01T09:30:00Z")
}

// AddTimeFlag binds a time to a flag that takes it as people type it.
func AddTimeFlag(flags *pflag.FlagSet, at *time.Time, name, usage string) {
	flags.Func(name, usage, func(text string) (err error) {
		if *at = (time.Time{}); strings.TrimSpace(text) != "" {
			*at, err = moment.Parse(text, time.Now())
		}
		return err
	})
}

// KubeconfigUsage describes --kubeconfig for a command that people run.
const KubeconfigUsage = "kubeconfig `file`, or a list of them as in $PATH; unset means ~/.kube/config, else in-cluster"
