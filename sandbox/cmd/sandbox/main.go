// Command sandbox runs Switchyard on one machine, against real servers.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/cli"
)

func main() {
	// Ctrl-C also ends the tee in "sandbox demo | tee log". Unless SIGPIPE is
	// caught, our next line of output would kill us before we had cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := cli.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}
