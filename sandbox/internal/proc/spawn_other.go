//go:build !linux

package proc

import (
	"os/exec"
	"syscall"
)

// spawn has no Pdeathsig here, so children survive a parent that is killed.
func spawn(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

// awaitStopped returns at once: there is no portable way to see a child stop
// without the risk of reaping it.
func awaitStopped(int) {}
