// Package cli is the command line of switchyard: its arguments and what it prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/escape"
	"github.com/switchyard-k8s/switchyard/internal/app"
)

const (
	exitFailure  = 1
	exitBadUsage = 2
)

// Main runs the command line and exits.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills.
	os.Exit(Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// Run runs one command and returns its exit code. An error from a command's
// RunE is a failure, unless it is a [app.SettingError].
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra reads os.Args.
	root.SetOut(stdout)
	root.SetErr(stderr)
	// Whatever cobra refuses before a command starts is bad usage.
	started := false
	onStart(root, func() { started = true })
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	code, line := exitFailure, strings.Join(strings.Fields(err.Error()), " ")
	if _, bad := errors.AsType[*app.SettingError](err); bad {
		code = exitBadUsage
	} else if !started {
		code, line = exitBadUsage, fmt.Sprintf("%s (see %s --help)", line, command.CommandPath())
	}
	_, _ = fmt.Fprintln(stderr, "switchyard:", escape.Line(line))
	return code
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "switchyard",
		Short:         "Shows what Switchyard's watcher and services are doing, and steers them.",
		Version:       app.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if filepath.Base(os.Args[0]) == "kubectl-switchyard" {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl switchyard"}
	}
	root.Flags().Bool("version", false, "print the version and exit") // cobra's own would also take -v.
	root.SetVersionTemplate("switchyard {{.Version}}\n")
	root.AddCommand(
		newStatusCommand(), newExplainCommand(), newHistoryCommand(), newChangesCommand(), newUICommand(), newStuckCommand(), newDeletesCommand(),
		newRetryCommand(), newResyncCommand(), newReplayCommand(), newPauseCommand(), newResumeCommand(),
		newRepartitionCommand(), newCredentialsCommand(),
	)
	return root
}

func onStart(command *cobra.Command, note func()) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			note()
			return run(command, args)
		}
	}
	for _, child := range command.Commands() {
		onStart(child, note)
	}
}
