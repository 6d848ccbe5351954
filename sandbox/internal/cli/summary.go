package cli

import (
	"log"

	"al.essio.dev/pkg/shellescape"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/service"
)

const stopHint = "\nPress Ctrl-C to stop."

// printRunning lists the processes and says how to reach them.
func printRunning(out *log.Logger, in *infra.Infra, replicas []*service.Replica) {
	out.Printf("\nRunning, with logs in %s:", in.LogDir())
	for _, p := range in.Processes() {
		out.Printf("  %-24s pid %d", p.Name(), p.PID())
	}
	for _, r := range replicas {
		out.Printf("  %-24s pid %-8d http://%s/metrics", r.Name(), r.PID(), r.Addr)
	}
	out.Printf("\nPoint another shell at the sandbox:\n  set -a; . %s; set +a", shellescape.Quote(in.EnvFile()))
}
