package demo

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
)

const settingsFile = "default/configmaps/settings.yaml"

// archiveAndRestore follows a ConfigMap into git, deletes it, and brings it back.
func archiveAndRestore(ctx context.Context, s *stage) error {
	configMaps := s.kube.CoreV1().ConfigMaps("default")
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"colour": "blue"}}
	if _, err := configMaps.Create(ctx, settings, metav1.CreateOptions{}); err != nil {
		return err
	}
	commit, err := s.showCommit(ctx, "A", "created")
	if err != nil {
		return err
	}
	if err := configMaps.Delete(ctx, settings.Name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	if _, err := s.showCommit(ctx, "D", "deleted"); err != nil {
		return err
	}

	bin, err := infra.FindBinDir()
	if err != nil {
		return err
	}
	args := []string{"restore", "--commit", commit, "--namespace", "default", "--kind", "configmaps"}
	restore := exec.CommandContext(ctx, filepath.Join(bin, "archiver"), append(args, "--git-url", s.stack.Archive)...)
	restore.Env = append(s.stack.Infra.Env(), "PATH="+os.Getenv("PATH"))
	if out, err := restore.CombinedOutput(); err != nil {
		return fmt.Errorf("restore: %w: %s", err, out)
	}
	if settings, err = configMaps.Get(ctx, settings.Name, metav1.GetOptions{}); err != nil {
		return err
	}
	s.out.Printf("  archiver %s  ->  settings is back, with colour=%s", strings.Join(args, " "), settings.Data["colour"])
	return nil
}

// showCommit waits for the commit that gives the file the status, as git diff names it.
func (s *stage) showCommit(ctx context.Context, status, action string) (commit string, err error) {
	began := time.Now()
	var subject string
	err = eventually(ctx, func() error {
		out, err := exec.CommandContext(ctx, "git", "--git-dir", s.stack.Archive, "log", "-1", "--format=%h %s", "--diff-filter="+status, "--", settingsFile).Output()
		if commit, subject, _ = strings.Cut(strings.TrimSpace(string(out)), " "); err == nil && commit == "" {
			return fmt.Errorf("no commit shows that %s was %s", settingsFile, action)
		}
		return err
	})
	if err == nil {
		s.out.Printf("  ConfigMap settings %s  ->  commit %s %q after %v", action, commit, subject, time.Since(began).Round(time.Millisecond))
	}
	return commit, err
}
