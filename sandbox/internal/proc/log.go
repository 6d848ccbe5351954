package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// tailLines is how much of a log an error quotes.
const tailLines = 15

// Log returns all that the process has written so far, over every run. If the
// log cannot be read, it returns the reason in its place.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.spec.LogFile)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(data)
}

// LogTail returns the last lines of the log under a heading, for use in errors.
func (p *Process) LogTail() string {
	log := strings.TrimRight(p.Log(), "\n")
	if log == "" {
		return p.spec.LogFile + " is empty"
	}
	lines := strings.Split(log, "\n")
	lines = lines[max(0, len(lines)-tailLines):]
	return p.spec.LogFile + " ends with:\n    " + strings.Join(lines, "\n    ")
}

func (p *Process) withLog(err error) error {
	return fmt.Errorf("%w\n%s", err, p.LogTail())
}

func emptyLog(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}
