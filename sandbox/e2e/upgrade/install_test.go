// Package upgrade_test takes an install of the last release, with data in every store, to this one.
package upgrade_test

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/checkout"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/service"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var services = []string{"annotator", "archiver", "avi-sync", "calico-sync", "greeter", "machine-actuator"}

// release is a checkout, and where its programs are.
type release struct{ root, bin, greeterBin string }

// install runs as on a broker of one's own, with TLS and the accounts of a directory of credentials.
type install struct {
	*infra.Infra
	t            *testing.T
	dir, archive string
	broker       *infra.Broker
	replicas     map[string]*service.Replica
}

// releases builds the old manual's example for each: against its own library, and against today's.
func releases(t *testing.T) (old, next release) {
	root, err := checkout.Root()
	Must(t, err)
	released := filepath.Join(root, "bin", "released")
	old, next = release{released, filepath.Join(released, "bin"), t.TempDir()}, release{root, ProgramDir(t), t.TempDir()}
	source, err := os.ReadFile(filepath.Join(released, "examples", "greeter", "main.go"))
	Must(t, err)
	for _, r := range []release{old, next} {
		build := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(r.greeterBin, "greeter"), gittest.WriteFile(t, filepath.Join(r.greeterBin, "main.go"), string(source)))
		build.Dir, build.Env = r.root, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("build the old example in %s: %v\n%s", r.root, err, output)
		}
	}
	return old, next
}

func startInstall(t *testing.T, r release) *install {
	in := &install{t: t, dir: t.TempDir(), archive: gittest.NewRemote(t), replicas: map[string]*service.Replica{}}
	var err error
	in.Infra, err = infra.Start(t.Context(), infra.Options{Dir: in.dir, NoBroker: true, Progress: log.New(io.Discard, "", 0)})
	Must(t, err)
	t.Cleanup(in.Stop)
	in.applyCRDs(r)
	in.do(r, "kubectl create -f $ROOT/examples/nodes.yaml -f $ROOT/examples/web.yaml -f $ROOT/examples/machines.yaml; switchyard credentials --dir credentials --service greeter")

	server := filepath.Join(in.dir, "credentials", "nats-server")
	in.broker, err = infra.StartBroker(t.Context(), infra.BrokerOptions{Dir: in.dir, ExtraConfig: fmt.Sprintf(
		"include ../../credentials/nats-server/accounts.conf\ntls: {cert_file: '%s/tls.crt', key_file: '%[1]s/tls.key'}", server)})
	Must(t, err)
	t.Cleanup(in.broker.Stop)
	in.roll(r, "watcher")
	for _, program := range services {
		in.roll(r, program)
	}
	return in
}

func (in *install) applyCRDs(r release) {
	in.do(r, "kubectl apply --server-side --force-conflicts -k $ROOT/deploy/crds")
}

func (in *install) renewAccounts(r release) {
	in.do(r, "switchyard credentials --dir credentials")
	in.broker.Nodes[0].Signal(syscall.SIGHUP)
}

func (in *install) envOf(user string) []string {
	if in.broker == nil {
		return in.Env()
	}
	login := filepath.Join(in.dir, "credentials", user)
	return append(in.Env(), "NATS_URL="+in.broker.URL(), "NATS_USER="+user, "NATS_PASSWORD_FILE="+login+"/password", "NATS_CA="+login+"/ca.crt")
}

// roll replaces a program's replica as a Deployment does: the old one stops once the new one is ready.
func (in *install) roll(r release, program string, args ...string) {
	t, bin := in.t, r.bin
	t.Helper()
	switch program {
	case "greeter":
		bin = r.greeterBin
	case "archiver":
		args = append(args, "--git-url="+in.archive, "--local-dir="+t.TempDir(), "--commit-interval=200ms")
	case "calico-sync":
		args = append(args, "--create-nodes")
	}
	replica, err := service.Start(service.Options{Program: program, BinDir: bin, Dir: t.TempDir(), Env: in.envOf(program), Args: args})
	Must(t, err)
	t.Cleanup(func() {
		if replica.Close(); t.Failed() {
			t.Log(replica.LogTail())
		}
	})
	Eventually(t, func() error {
		ready, reasons := replica.Readiness()
		return Equal(program+" is ready, but for "+reasons, ready, true)
	})
	if old := in.replicas[program]; old != nil && old.Running() {
		Must(t, old.Stop(t.Context()))
	}
	in.replicas[program] = replica
}

// try runs a script as the operator, with a release's programs.
func (in *install) try(r release, script string) (string, error) {
	tools, _ := infra.FindBinDir() // The servers came from there.
	command := Shell(in.t.Context(), in.t, script, append(in.envOf("operator"), "HOME="+in.dir, "ROOT="+r.root, "ARCHIVE="+in.archive, "PATH="+r.bin+":"+tools+":/usr/bin:/bin")...)
	command.Dir = in.dir
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", script, err, output)
	}
	return strings.TrimSpace(string(output)), err
}

func (in *install) do(r release, script string) string {
	in.t.Helper()
	output, err := in.try(r, script)
	Must(in.t, err)
	return output
}

func (in *install) await(r release, script, text string) {
	in.t.Helper()
	Eventually(in.t, func() error {
		output, err := in.try(r, script)
		if err == nil && !strings.Contains(output, text) {
			return fmt.Errorf("%s: want %q in %s", script, text, output)
		}
		return err
	})
}
