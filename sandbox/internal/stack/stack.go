// Package stack runs all of Switchyard locally: the infrastructure, replicas of
// every service, and sample objects for them to work on.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/service"
)

const (
	readyTimeout = 2 * time.Minute
	// stopTimeout is what Kubernetes grants a Pod. The programs count on 25 s of it.
	stopTimeout = 30 * time.Second
)

// Options configures Start.
type Options struct {
	// Dir receives the env file, the data and the logs. It is required.
	Dir string
	// Replicas is the number of replicas of each consumer. Unset, it is
	// DefaultReplicas.
	Replicas int
	// Progress gets a line for each step, and for each replica that fails. It
	// is required.
	Progress *log.Logger
}

// Stack is a running sandbox with its services. It is not safe for concurrent
// use.
type Stack struct {
	Infra *infra.Infra
	// Archive is the bare repository that the archivers push to.
	Archive string

	layout   infra.Layout
	ui       *proc.Process
	replicas map[string][]*service.Replica
	progress *log.Logger
}

// Start starts everything and waits until every replica is ready. ctx bounds
// only the start.
func Start(ctx context.Context, opts Options) (*Stack, error) {
	var err error
	if opts.Dir, err = filepath.Abs(opts.Dir); err != nil {
		return nil, err
	}
	layout, err := infra.NewLayout(opts.Dir, "")
	if err != nil {
		return nil, err
	}
	in, err := infra.Start(ctx, infra.Options{Dir: opts.Dir, Progress: opts.Progress})
	if err != nil {
		return nil, err
	}
	s := &Stack{Infra: in, Archive: archiveRemote(opts.Dir), layout: layout, replicas: map[string][]*service.Replica{}, progress: opts.Progress}
	if err := s.start(ctx, opts); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// Replicas returns the replicas of a service.
func (s *Stack) Replicas(program string) []*service.Replica {
	return slices.Clone(s.replicas[program])
}

// AllReplicas returns the replicas of every service.
func (s *Stack) AllReplicas() []*service.Replica {
	var all []*service.Replica
	for _, e := range services {
		all = append(all, s.Replicas(e.program)...)
	}
	return all
}

// Kill kills a replica and forgets it, so that its exit counts as no failure.
func (s *Stack) Kill(victim *service.Replica) {
	victim.Close()
	for program, replicas := range s.replicas {
		s.replicas[program] = slices.DeleteFunc(replicas, func(r *service.Replica) bool { return r == victim })
	}
}

// Err returns nil while every process runs, and otherwise says which have
// exited and why.
func (s *Stack) Err() error {
	var errs []error
	for _, p := range s.Infra.Processes() {
		errs = append(errs, p.Err())
	}
	for _, r := range s.AllReplicas() {
		errs = append(errs, r.Err())
	}
	return errors.Join(errs...)
}

// Wait blocks until ctx ends and returns nil, or until a server of the
// infrastructure exits and returns why. A replica that exits is only reported,
// since killing one is a good way to try the system out.
func (s *Stack) Wait(ctx context.Context) error {
	var reporters sync.WaitGroup
	defer reporters.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, r := range s.AllReplicas() {
		reporters.Go(func() {
			if err := proc.WaitAny(ctx, r.Process); err != nil {
				s.progress.Print(err)
			}
		})
	}
	return s.Infra.Wait(ctx)
}

// Stop lets the services drain while the watchers, which relay their requests, and the
// infrastructure are still up. Then it stops those too.
func (s *Stack) Stop() {
	watchers := s.Replicas("watcher")
	s.drain(slices.DeleteFunc(s.AllReplicas(), func(r *service.Replica) bool { return slices.Contains(watchers, r) }))
	s.drain(watchers)
	s.close()
}

func (s *Stack) drain(replicas []*service.Replica) {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	var draining sync.WaitGroup
	for _, r := range replicas {
		if !r.Running() {
			continue // Already reported.
		}
		draining.Go(func() {
			if err := r.Stop(ctx); err != nil {
				s.progress.Print(err)
			}
		})
	}
	draining.Wait()
}

func (s *Stack) close() {
	s.StopUI()
	for _, r := range s.AllReplicas() {
		r.Close()
	}
	s.Infra.Stop()
}

func (s *Stack) start(ctx context.Context, opts Options) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	if err := createArchive(ctx, opts.Dir); err != nil {
		return err
	}
	if err := CreateSamples(ctx, s.Infra.Cluster.RESTConfig(), s.progress); err != nil {
		return err
	}

	began := time.Now()
	for _, e := range services {
		if err := s.startReplicas(e, opts); err != nil {
			return err
		}
	}
	for _, e := range services {
		for _, r := range s.replicas[e.program] {
			if err := r.WaitReady(ctx); err != nil {
				return err
			}
			s.progress.Printf("  %s is ready (%.1fs)", r.Name(), time.Since(began).Seconds())
		}
	}
	return nil
}

func (s *Stack) startReplicas(e entry, opts Options) error {
	for i := range cmp.Or(e.replicas, opts.Replicas, DefaultReplicas) {
		name, args := fmt.Sprintf("%s-%d", e.program, i+1), []string{"--log-format", "console"}
		if e.args != nil {
			args = append(args, e.args(opts.Dir, name)...)
		}
		r, err := service.Start(service.Options{
			Program: e.program,
			Name:    name,
			Dir:     opts.Dir,
			Args:    args,
			Env:     s.Infra.Env(),
		})
		if err != nil {
			return err
		}
		s.replicas[e.program] = append(s.replicas[e.program], r)
	}
	return nil
}
