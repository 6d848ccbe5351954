// Archiver keeps a cluster's objects in git, and restores them.
package main

import (
	"os"

	"github.com/switchyard-k8s/switchyard/internal/builtin"
	"github.com/switchyard-k8s/switchyard/internal/process"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/restore"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/service"
)

func main() {
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case "restore":
			process.MainWithArgs(restore.Program(os.Stdout), os.Args[2:])
		case "version", "help": // katafygio's subcommands.
			os.Args = []string{os.Args[0], "--" + os.Args[1]}
		}
	}
	builtin.Main(service.New())
}
