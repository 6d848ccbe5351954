// Command guest is the stand-in worker as the only process of a container. It
// joins the cluster that its cloud-init user data names.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/guest"
)

// userDataFile is where cloud-init's NoCloud source looks.
const userDataFile = "/var/lib/cloud/seed/nocloud/user-data"

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	userData, err := os.ReadFile(userDataFile)
	if err != nil {
		return err
	}
	return guest.Run(ctx, guest.Options{UserData: userData, Log: log.Default()})
}
