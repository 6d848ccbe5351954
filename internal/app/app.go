// Package app gives every Switchyard program the same start-up and
// shutdown: flags, environment, logs, probes, metrics, signals and exit codes.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/zapr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"k8s.io/klog/v2"

	"github.com/switchyard-k8s/switchyard/internal/app/health"
)

const (
	exitFailure    = 1
	exitBadSetting = 2

	// shutdownLimit stays within the 30 s that Kubernetes grants a pod by default.
	shutdownLimit = 25 * time.Second
)

// version is set by the linker in release builds.
var version string

// Program describes one executable.
type Program struct {
	Name    string
	Summary string
	// Flags adds the program's own flags.
	Flags func(*pflag.FlagSet)
	// Arguments shows, for the usage line, what the program takes beside flags. Unset, it takes nothing.
	Arguments string
	Hooks
	// Tool marks a command that people run and read. It serves nothing, and ends with a plain line if it fails.
	Tool bool
	// Prepare checks the settings and returns the function that does the work
	// until its context ends. Any error from Prepare is a bad setting.
	Prepare func(context.Context, Process) (run func(context.Context) error, err error)

	// ownsProcess lets it set what is global. Programs that share a process would race for that.
	ownsProcess bool
}

// Hooks let a program stand in for another. All may be unset.
type Hooks struct {
	// Configure runs once the command line and the environment are read. It may
	// set the remaining flags from other sources.
	Configure func(*pflag.FlagSet) error
	// LogOutput says after Configure where to log in place of standard error.
	LogOutput func() (io.Writer, error)
	// LivenessAlias is a second path for /healthz.
	LivenessAlias string
}

// Process is how a program's parts report to the operator.
type Process struct {
	Log     *zap.Logger
	Health  *health.Board
	Metrics *prometheus.Registry
}

// New returns a Process that logs to log and has nothing to report yet.
func New(log *zap.Logger) Process {
	return Process{Log: log, Health: health.NewBoard(log), Metrics: prometheus.NewRegistry()}
}

// Export adds the series of the process's readiness and version, under the name that its replicas share.
func (p Process) Export(controller string) {
	factory := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"controller": controller}, p.Metrics))
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "switchyard_build_info", Help: "Always 1, with the program's version.", ConstLabels: prometheus.Labels{"version": Version()},
	}).Set(1)
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "switchyard_ready", Help: "Whether /readyz passes."}, func() float64 {
		if len(p.Health.Problems()) > 0 {
			return 0
		}
		return 1
	})
}

// SettingError is a bad setting that shows only once the program runs.
type SettingError struct{ Message string }

func (e *SettingError) Error() string { return e.Message }

// Main runs the program until SIGINT or SIGTERM, and exits.
func Main(program Program) { MainWithArgs(program, os.Args[1:]) }

// MainWithArgs is Main for a subcommand.
func MainWithArgs(program Program, args []string) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills.
	program.ownsProcess = true
	os.Exit(program.Execute(ctx, args, os.Stdout, os.Stderr))
}

// Execute runs the program until ctx ends, and returns its exit code.
func (p Program) Execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	exit := func(code int, err error) int {
		_, _ = fmt.Fprintf(stderr, "%s: %s\n", p.Name, strings.ReplaceAll(err.Error(), "\n", "; "))
		return code
	}
	badSetting := func(err error) int { return exit(exitBadSetting, err) }
	flags, settings := p.flagSet()
	if err := p.parse(flags, args); err != nil {
		return badSetting(err)
	}
	switch {
	case settings.help:
		_, _ = fmt.Fprint(stdout, p.usage(flags))
		return 0
	case settings.version:
		_, _ = fmt.Fprintln(stdout, p.Name, Version())
		return 0
	}
	log, err := p.configure(flags, settings, stderr)
	if err != nil {
		return badSetting(err)
	}
	if p.ownsProcess {
		// Debug is klog's verbosity 1, far below the 8 at which it prints response bodies.
		klog.SetLogger(zapr.NewLogger(log.Named("client-go")))
	}
	proc := New(log)
	defer proc.Health.Close()
	proc.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	run, err := p.Prepare(ctx, proc)
	if err != nil {
		return badSetting(err)
	}
	if !p.Tool {
		address, stopServing, err := serve(settings.httpAddr, p.LivenessAlias, proc)
		if err != nil {
			return badSetting(err)
		}
		defer stopServing()
		log.Info("Starting", zap.String("program", p.Name), zap.String("version", Version()), zap.String("httpAddr", address))
	}
	err = runToShutdown(ctx, proc, run)
	if _, bad := errors.AsType[*SettingError](err); bad {
		return badSetting(err)
	}
	if err != nil && p.Tool {
		return exit(exitFailure, err)
	}
	if err != nil {
		log.Error("Failed", zap.Error(err))
		return exitFailure
	}
	return 0
}

// configure reads the settings that the command line left open, and starts the log.
func (p Program) configure(flags *pflag.FlagSet, settings *settings, out io.Writer) (*zap.Logger, error) {
	err := FillFromEnvironment(flags)
	if err == nil && p.Configure != nil {
		err = p.Configure(flags)
	}
	if err == nil && p.LogOutput != nil {
		out, err = p.LogOutput()
	}
	if err != nil {
		return nil, err
	}
	return newLogger(settings.logLevel, settings.logFormat, out)
}

func runToShutdown(ctx context.Context, proc Process, run func(context.Context) error) error {
	result := make(chan error, 1)
	go func() { result <- run(ctx) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	proc.Health.Pending("process", "shutting down")
	proc.Log.Info("Shutting down")
	select {
	case err := <-result:
		return err
	case <-time.After(shutdownLimit):
		return fmt.Errorf("work was still running %v after the signal to stop", shutdownLimit)
	}
}

// Version returns the release that this program was built from.
var Version = sync.OnceValue(func() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
})
