package release_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// checkPrograms plays the demo, in which every service does its job, with the
// programs in bin and the CRDs and samples under files. Then it asks the CLI.
func checkPrograms(t *testing.T, bin, files, version string) {
	programs := slices.DeleteFunc(namesIn(t, bin), func(name string) bool { return name == "kubectl-switchyard" }) // go install makes no link.
	Must(t, Equal("the programs", strings.Join(programs, " "), strings.Join(products, " ")))
	for _, program := range products {
		Must(t, Equal("the version", output(t, "", nil, filepath.Join(bin, program), "--version"), program+" "+version+"\n"))
	}

	// The sandbox runs the programs beside it, and takes the directory with this file for its checkout.
	stage := t.TempDir()
	gittest.WriteFile(t, filepath.Join(stage, "sandbox", "parts", "go.mod"), "")
	copyFile(t, filepath.Join(stage, "bin", "sandbox"), inCheckout(t, "bin", "sandbox"))
	for _, dir := range []string{"deploy", "examples"} {
		Must(t, os.Symlink(filepath.Join(files, dir), filepath.Join(stage, dir)))
	}
	for from, programs := range map[string][]string{bin: products, inCheckout(t, "bin"): {"etcd", "kube-apiserver", "kube-controller-manager", "nats-server"}} {
		for _, program := range programs {
			Must(t, os.Symlink(filepath.Join(from, program), filepath.Join(stage, "bin", program)))
		}
	}
	demo, err := proc.Start(proc.Spec{
		Name: "sandbox", Path: filepath.Join(stage, "bin", "sandbox"), Args: []string{"demo"},
		Env: []string{"TMPDIR=" + t.TempDir()}, LogFile: filepath.Join(stage, "log"),
	})
	Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	defer func() {
		stopping, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if err := demo.Stop(stopping); err != nil || t.Failed() {
			t.Errorf("the demo ended with %v:\n%s", err, demo.Log())
		}
	}()
	Must(t, demo.WaitUntil(ctx, func(context.Context) error {
		if !strings.Contains(demo.Log(), "Press Ctrl-C to stop.") {
			return errors.New("the scenes have not ended")
		}
		return nil
	}))

	dir := first(regexp.MustCompile(`Starting the sandbox in (.+)`), demo.Log())
	log, err := os.ReadFile(filepath.Join(dir, "logs", "watcher-1.log"))
	Must(t, errors.Join(err, Equal("the demo ran this version", strings.Contains(string(log), version), true)))
	env, err := os.ReadFile(filepath.Join(dir, "env"))
	Must(t, err)
	Eventually(t, func() error {
		said := output(t, "", strings.Fields(string(env)), filepath.Join(bin, "switchyard"), "explain", "node/worker-2", "--service", "annotator")
		return Equal("the Node is synced in "+said, regexp.MustCompile(`annotator .* synced`).MatchString(said), true)
	})
}
