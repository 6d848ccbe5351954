package service

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/switchyard-k8s/switchyard/internal/cloud"
)

// instrument registers the metrics, and returns providers that count their calls.
func (a *actuator) instrument(providers map[string]cloud.Provider) map[string]cloud.Provider {
	factory := promauto.With(a.runtime.Metrics())
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "switchyard_machine_orphans", Help: "VMs of this cluster that no Machine has. One replica reports them."}, func() float64 {
		return float64(a.orphanCount())
	})
	calls := factory.NewCounterVec(prometheus.CounterOpts{Name: "switchyard_machine_provider_calls_total", Help: "Calls to providers."}, []string{"provider", "verb", "result"})
	for name, provider := range providers {
		for _, verb := range []string{verbCreate, verbDelete, "get", "poll", "list"} {
			calls.WithLabelValues(name, verb, "success")
			calls.WithLabelValues(name, verb, "error")
		}
		providers[name] = counted{provider, calls.MustCurryWith(prometheus.Labels{"provider": name})}
	}
	return providers
}

type counted struct {
	cloud.Provider
	calls *prometheus.CounterVec
}

func (c counted) count(verb string, err *error) {
	result := "success"
	if *err != nil {
		result = "error"
	}
	c.calls.WithLabelValues(verb, result).Inc()
}

func (c counted) Create(ctx context.Context, request cloud.Request) (_ cloud.Operation, err error) {
	defer c.count(verbCreate, &err)
	return c.Provider.Create(ctx, request)
}

func (c counted) Get(ctx context.Context, ref cloud.Ref) (_ *cloud.Instance, err error) {
	defer c.count("get", &err)
	return c.Provider.Get(ctx, ref)
}

func (c counted) Delete(ctx context.Context, instance *cloud.Instance, requestID string) (_ cloud.Operation, err error) {
	defer c.count(verbDelete, &err)
	return c.Provider.Delete(ctx, instance, requestID)
}

func (c counted) Poll(ctx context.Context, location cloud.Location, operation string) (_ cloud.Operation, err error) {
	defer c.count("poll", &err)
	return c.Provider.Poll(ctx, location, operation)
}

func (c counted) List(ctx context.Context, location cloud.Location, label, value string) (_ []*cloud.Instance, err error) {
	defer c.count("list", &err)
	return c.Provider.List(ctx, location, label, value)
}
