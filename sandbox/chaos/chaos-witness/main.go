// The witness is a Switchyard service that only notes when it runs which key.
// It has no sweep, so nothing makes up for an event that the library loses.
//
// Each line of its journal is: nanoseconds, process, what, name, number.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/reconcile"
)

const (
	tick = 50 * time.Millisecond
	// longStall is under the 400 ms that a lapsed lease leaves for calls to return.
	longStall = 300 * time.Millisecond
)

type witness struct {
	path       string
	journal    *os.File
	configMaps *reconcile.Source[corev1.ConfigMap]
	refused    sync.Map
}

func main() {
	w := &witness{}
	reconcile.Main(reconcile.Service{
		Name:    "witness",
		Summary: "Notes each reconcile of a ConfigMap.",
		Flags:   func(flags *pflag.FlagSet) { flags.StringVar(&w.path, "journal", "", "the file to append to") },
		Setup:   w.setup,
	})
}

func (w *witness) setup(_ context.Context, runtime *reconcile.Runtime) (_ reconcile.Reconciler, err error) {
	if w.journal, err = os.OpenFile(w.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return nil, fmt.Errorf("--journal: %w", err)
	}
	w.configMaps = reconcile.Watch[corev1.ConfigMap](runtime, "configmaps")
	go w.noteStalls()
	return w, nil
}

func (w *witness) Reconcile(ctx context.Context, key reconcile.Key) error {
	// Outcomes bear the time of the read, which orders those that a freeze delays.
	read := time.Now().UnixNano()
	configMap, err := w.configMaps.Get(key)
	// The journal tells keys apart by name alone.
	switch {
	case key.Namespace != corev1.NamespaceDefault, configMap.State == reconcile.Unknown:
		return err
	case configMap.State == reconcile.Absent:
		w.note(read, "gone", key.Name, 0)
		return nil
	}
	version, _ := strconv.ParseInt(strings.TrimPrefix(configMap.Value.Labels["chaos/version"], "v"), 10, 64) // Only the workload's have one.
	began := time.Now().UnixNano()
	w.note(began, "began", key.Name, version)
	defer func() { w.note(time.Now().UnixNano(), "ended", key.Name, began) }()
	switch {
	case key.Name == "poison":
		return errors.New("this key always fails")
	case strings.HasPrefix(key.Name, "busy-"):
		// These are under way at nearly every moment, so any handover can go wrong.
		if err := work(ctx, time.Second); err != nil {
			return err
		}
		return reconcile.After(time.Millisecond)
	case version%5 == 1:
		if last, _ := w.refused.Swap(key, version); last != version {
			return errors.New("this version fails once")
		}
		w.refused.Delete(key)
	}
	if err := work(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	w.note(read, "did", key.Name, version)
	return nil
}

func work(ctx context.Context, lasting time.Duration) error {
	select {
	case <-time.After(lasting):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// noteStalls records freezes from the inside, which includes those of an overloaded machine.
func (w *witness) noteStalls() {
	for last := time.Now(); ; {
		time.Sleep(tick)
		now := time.Now()
		if now.Sub(last) > longStall {
			w.note(now.UnixNano(), "thawed", "-", last.UnixNano())
		}
		last = now
	}
}

func (w *witness) note(at int64, what, name string, number int64) {
	if _, err := fmt.Fprintln(w.journal, at, os.Getpid(), what, name, number); err != nil {
		panic(err)
	}
}
