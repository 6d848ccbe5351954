// Package metrics holds a replica's series. They keep controller-runtime's names
// and labels where the meaning is the same, so that existing dashboards work.
package metrics

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/protocol"
)

// Metrics has every series from the start.
type Metrics struct {
	Successes, Requeues, Panics, Timeouts, Adds, Malformed, SweepErrors prometheus.Counter
	ActiveWorkers, LastSweep, Paused                                    prometheus.Gauge
	QueueDuration                                                       prometheus.Histogram

	failures, errors, terminalErrors, retries prometheus.Counter
	reconcileTime, workDuration, changeToDone prometheus.Histogram
	synced                                    *prometheus.GaugeVec
	lastHeartbeat                             atomic.Pointer[time.Time]
	latest                                    latencies
}

// New registers the series of a controller.
func New(registerer prometheus.Registerer, controller string, workers int, sample func() Sample) *Metrics {
	ofController, ofQueue := prometheus.Labels{"controller": controller}, prometheus.Labels{"controller": controller, "name": controller}
	plain := promauto.With(prometheus.WrapRegistererWith(ofController, registerer))
	queued := promauto.With(prometheus.WrapRegistererWith(ofQueue, registerer))

	counter := func(f promauto.Factory, name, help string) prometheus.Counter {
		return f.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return plain.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	seconds := func(f promauto.Factory, name, help string) prometheus.Histogram {
		buckets := []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800}
		return f.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}

	results := plain.NewCounterVec(prometheus.CounterOpts{Name: "controller_runtime_reconcile_total", Help: "Reconciles by result."}, []string{"result"})
	m := &Metrics{
		Successes:      results.WithLabelValues("success"),
		Requeues:       results.WithLabelValues("requeue_after"),
		failures:       results.WithLabelValues("error"),
		errors:         counter(plain, "controller_runtime_reconcile_errors_total", "Reconciles that failed."),
		terminalErrors: counter(plain, "controller_runtime_terminal_reconcile_errors_total", "Reconciles that failed with a permanent error."),
		Panics:         counter(plain, "controller_runtime_reconcile_panics_total", "Panics recovered in the service's code."),
		Timeouts:       counter(plain, "controller_runtime_reconcile_timeouts_total", "Calls of the service's code that failed past their deadline."),
		reconcileTime:  seconds(plain, "controller_runtime_reconcile_time_seconds", "Length of a reconcile."),
		ActiveWorkers:  gauge("controller_runtime_active_workers", "Workers that are reconciling."),
		Adds:           counter(queued, "workqueue_adds_total", "Times that a key was queued."),
		retries:        counter(queued, "workqueue_retries_total", "Times that a key was queued after a failure."),
		QueueDuration:  seconds(queued, "workqueue_queue_duration_seconds", "Wait of a ready key for a worker."),
		workDuration:   seconds(queued, "workqueue_work_duration_seconds", "Time that a key occupied a worker."),
		changeToDone:   seconds(plain, "switchyard_change_to_done_seconds", "Time from the watcher seeing a change until it was reconciled."),
		Malformed:      counter(plain, "switchyard_malformed_messages_total", "Messages that could not be used."),
		SweepErrors:    counter(plain, "switchyard_sweep_errors_total", "Sweeps that failed."),
		LastSweep:      gauge("switchyard_sweep_last_success_timestamp_seconds", "When a sweep last succeeded."),
		Paused:         gauge("switchyard_paused", "Whether the operator has paused the service."),
		synced: plain.NewGaugeVec(prometheus.GaugeOpts{
			Name: "switchyard_resource_synced", Help: "Whether the watcher follows a resource that the service needs.",
		}, []string{"resource"}),
	}
	gauge("controller_runtime_max_concurrent_reconciles", "Number of workers.").Set(float64(workers))
	plain.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "switchyard_watcher_heartbeat_age_seconds", Help: "Time since the watcher's last heartbeat, or +Inf if none was seen.",
	}, m.heartbeatAge)
	registerer.MustRegister(newSampler(sample, ofController, ofQueue))
	return m
}

// ObserveReconcile records how long one took.
func (m *Metrics) ObserveReconcile(took time.Duration) {
	m.reconcileTime.Observe(took.Seconds())
	m.workDuration.Observe(took.Seconds())
}

// ObserveFailure counts a failed attempt.
func (m *Metrics) ObserveFailure(permanent bool) {
	m.failures.Inc()
	m.errors.Inc()
	m.retries.Inc()
	if permanent {
		m.terminalErrors.Inc()
	}
}

// ObserveStatus records what the watcher says of the resources.
func (m *Metrics) ObserveStatus(status protocol.Status, resources []event.Resource) {
	if status.Revision != 0 {
		m.lastHeartbeat.Store(new(time.Now().Add(-status.Age)))
	}
	for _, resource := range resources {
		synced := 0.0
		if status.Err() == nil && status.Catalog.Check(resource) == nil {
			synced = 1
		}
		if resource != event.AllResources {
			m.synced.WithLabelValues(string(resource)).Set(synced)
		}
	}
}

func (m *Metrics) heartbeatAge() float64 {
	if last := m.lastHeartbeat.Load(); last != nil {
		return max(time.Since(*last), 0).Seconds()
	}
	return math.Inf(1)
}
