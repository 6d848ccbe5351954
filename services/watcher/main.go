// The watcher publishes a cluster's state to the event stream.
package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/audit"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/internal/stream"
	"github.com/switchyard-k8s/switchyard/internal/watcher"
)

const name = string(stream.WatcherGroup)

type settings struct {
	watcher watcher.Config
	audit   audit.Options
	cluster kube.Options
	broker  stream.Options
}

func main() {
	var s settings
	app.Main(app.Program{
		Name:    name,
		Summary: "Publishes a cluster's state to NATS JetStream. One replica is active and the others stand by.",
		Flags:   s.addFlags,
		Prepare: s.prepare,
	})
}

func (s *settings) addFlags(flags *pflag.FlagSet) {
	s.watcher.AddFlags(flags)
	s.audit.AddFlags(flags)
	s.cluster.AddFlags(flags)
	s.broker.AddFlags(flags)
}

func (s *settings) prepare(_ context.Context, proc app.Process) (func(context.Context) error, error) {
	if err := s.broker.Validate(); err != nil {
		return nil, err
	}
	cluster, err := s.cluster.Config(name)
	if err != nil {
		return nil, err
	}
	w, err := watcher.New(s.watcher, cluster, proc)
	if err != nil {
		return nil, err
	}
	receiver, err := audit.Listen(s.audit, s.watcher.Streams, proc)
	if err != nil {
		return nil, err
	}
	proc.Export(name)
	return func(ctx context.Context) error {
		conn, err := stream.Connect(s.broker, name, proc.Log, proc.Health)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer receiver.Serve(conn)()
		return w.Run(ctx, conn)
	}, nil
}
