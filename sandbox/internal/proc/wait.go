package proc

import (
	"context"
	"fmt"
	"time"
)

const pollInterval = 20 * time.Millisecond

// WaitUntil calls probe until it returns nil. It gives up as soon as the
// process exits, or one of those that it needs. If ctx ends first, the error
// holds the probe's last complaint and the end of the log.
func (p *Process) WaitUntil(ctx context.Context, probe func(context.Context) error, needs ...*Process) error {
	// What is needed comes first: its death is the cause of the other.
	watched := append(append([]*Process{}, needs...), p)
	var complaint error
	for {
		if err := firstErr(watched); err != nil {
			return err
		}
		err := probe(ctx)
		if err == nil {
			return nil
		}
		// A probe that was cut short says less than the one before it.
		if complaint == nil || ctx.Err() == nil {
			complaint = err
		}
		select {
		case <-ctx.Done():
			return p.withLog(fmt.Errorf("waiting for %s: %w: %w", p.Name(), context.Cause(ctx), complaint))
		case <-time.After(pollInterval):
		}
	}
}

// WaitAny blocks until one of the processes exits, and returns its Err. It
// returns nil if ctx ends first.
func WaitAny(ctx context.Context, processes ...*Process) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	exits := make(chan error, len(processes))
	for _, p := range processes {
		r := p.current()
		go func() {
			select {
			case <-r.done:
				exits <- p.exitError(r)
			case <-ctx.Done():
			}
		}()
	}
	select {
	case err := <-exits:
		return err
	case <-ctx.Done():
		return nil
	}
}

func firstErr(processes []*Process) error {
	for _, p := range processes {
		if err := p.Err(); err != nil {
			return err
		}
	}
	return nil
}
