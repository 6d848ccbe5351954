package testbed

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
)

// Shell returns a script's command, with bin/ on its PATH. A home of its own keeps the
// user's settings out. The environment may replace both.
func Shell(ctx context.Context, t testing.TB, script string, env ...string) *exec.Cmd {
	bin, _ := infra.FindBinDir() // The servers came from there.
	command := exec.CommandContext(ctx, "sh", "-ec", script)
	command.Env = append([]string{"HOME=" + t.TempDir(), "PATH=" + bin + ":/usr/bin:/bin"}, env...)
	return command
}

// Script runs one, and returns all that it printed, with runs of spaces as one.
func Script(t testing.TB, script string, env ...string) (string, error) {
	output, err := Shell(t.Context(), t, script, env...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", script, err, output)
	}
	return strings.Join(strings.Fields(string(output)), " "), err
}
