package infra

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"
)

// LockedDir is a directory that one sandbox has to itself. Its env file exists
// only while that sandbox is ready.
type LockedDir struct {
	path string
	lock *os.File
}

// LockDir creates path if need be, locks it, and removes the env file that a
// killed sandbox may have left.
func LockDir(path string) (*LockedDir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	// Locking the directory itself leaves no file behind to go stale.
	lock, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another sandbox is running in %s", path)
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	d := &LockedDir{path: path, lock: lock}
	if err := d.RemoveEnv(); err != nil {
		d.Unlock()
		return nil, err
	}
	return d, nil
}

// Unlock frees the directory for another sandbox.
func (d *LockedDir) Unlock() {
	// Closing is not enough while a child that is being forked shares the lock.
	_ = syscall.Flock(int(d.lock.Fd()), syscall.LOCK_UN)
	_ = d.lock.Close()
}

// EnvFile returns the path of the env file.
func (d *LockedDir) EnvFile() string { return filepath.Join(d.path, "env") }

// WriteEnv makes the file appear whole, because its existence means "ready".
func (d *LockedDir) WriteEnv(env []string) error {
	var lines strings.Builder
	for _, pair := range env {
		key, value, _ := strings.Cut(pair, "=")
		lines.WriteString(key + "=" + shellescape.Quote(value) + "\n")
	}
	partial := d.EnvFile() + ".partial"
	if err := os.WriteFile(partial, []byte(lines.String()), 0o600); err != nil {
		return err
	}
	return os.Rename(partial, d.EnvFile())
}

// RemoveEnv succeeds too if there is no env file.
func (d *LockedDir) RemoveEnv() error {
	if err := os.Remove(d.EnvFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
