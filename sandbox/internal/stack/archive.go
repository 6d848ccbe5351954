package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// archiveDir holds the archivers' remote and their clones of it.
func archiveDir(dir string) string { return filepath.Join(dir, "data", "archive") }

func archiveRemote(dir string) string { return filepath.Join(archiveDir(dir), "cluster.git") }

func archiverArgs(dir, replica string) []string {
	return []string{"--git-url", archiveRemote(dir), "--local-dir", filepath.Join(archiveDir(dir), replica), "--commit-interval", "500ms"}
}

// createArchive starts afresh, as an earlier archive would be another cluster's.
func createArchive(ctx context.Context, dir string) error {
	if err := os.RemoveAll(archiveDir(dir)); err != nil {
		return err
	}
	if out, err := exec.CommandContext(ctx, "git", "init", "--bare", "--initial-branch=main", archiveRemote(dir)).CombinedOutput(); err != nil {
		return fmt.Errorf("create the archive's repository: %w: %s", err, out)
	}
	return nil
}
