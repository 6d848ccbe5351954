// Package checkout finds the Switchyard repository on disk.
package checkout

import (
	"errors"
	"os"
	"path/filepath"
)

// landmark is a file that only the root of a checkout has.
const landmark = "sandbox/parts/go.mod"

// Root returns the checkout that holds the running executable or, failing that,
// the working directory. Test binaries are found by the second rule.
func Root() (string, error) {
	for _, locate := range []func() (string, error){ExecutableDir, os.Getwd} {
		if dir, err := locate(); err == nil {
			if root, ok := rootAbove(dir); ok {
				return root, nil
			}
		}
	}
	return "", errors.New("neither this program nor the working directory is inside a Switchyard checkout")
}

// ExecutableDir returns the directory of the running executable, following
// symbolic links.
func ExecutableDir() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	return filepath.Dir(path), nil
}

func rootAbove(dir string) (string, bool) {
	for {
		if _, err := os.Stat(filepath.Join(dir, landmark)); err == nil {
			return dir, true
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
}
