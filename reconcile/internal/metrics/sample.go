package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Sample is what is read when it is scraped.
type Sample struct {
	Depth, Stuck, Held, Partitions, Owned  int
	Running, LongestRunning, OldestPending time.Duration
	// OldestUnstuck is OldestPending without the stuck keys.
	OldestUnstuck time.Duration
}

// sampler takes one sample for each scrape, as that visits every key that is not done.
type sampler struct {
	take   func() Sample
	gauges map[*prometheus.Desc]func(Sample) float64
}

func newSampler(take func() Sample, ofController, ofQueue prometheus.Labels) sampler {
	s := sampler{take: take, gauges: map[*prometheus.Desc]func(Sample) float64{}}
	gauge := func(labels prometheus.Labels, name, help string, value func(Sample) float64) {
		s.gauges[prometheus.NewDesc(name, help, nil, labels)] = value
	}
	gauge(ofQueue, "workqueue_depth", "Keys that wait for a worker.", func(s Sample) float64 { return float64(s.Depth) })
	gauge(ofQueue, "workqueue_unfinished_work_seconds", "Total age of the running reconciles.", func(s Sample) float64 { return s.Running.Seconds() })
	gauge(ofQueue, "workqueue_longest_running_processor_seconds", "Age of the oldest running reconcile.", func(s Sample) float64 { return s.LongestRunning.Seconds() })
	gauge(ofController, "switchyard_oldest_pending_seconds", "Age of the oldest work that is not done.", func(s Sample) float64 { return s.OldestPending.Seconds() })
	gauge(ofController, "switchyard_stuck_keys", "Keys of this replica that are listed as stuck.", func(s Sample) float64 { return float64(s.Stuck) })
	gauge(ofController, "switchyard_sweep_held_deletes", "Deletes that the service holds as implausible.", func(s Sample) float64 { return float64(s.Held) })
	gauge(ofController, "switchyard_partitions", "Partitions of the stream.", func(s Sample) float64 { return float64(s.Partitions) })
	gauge(ofController, "switchyard_partitions_owned", "Partitions that this replica works on.", func(s Sample) float64 { return float64(s.Owned) })
	return s
}

func (s sampler) Describe(descriptions chan<- *prometheus.Desc) {
	for description := range s.gauges {
		descriptions <- description
	}
}

func (s sampler) Collect(metrics chan<- prometheus.Metric) {
	sample := s.take()
	for description, value := range s.gauges {
		metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value(sample))
	}
}
