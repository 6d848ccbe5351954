package watcher

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/switchyard-k8s/switchyard/internal/wait/backoff"
)

const (
	surveyInterval = 10 * time.Second
	// readingLife lets an alert ride out a failed read, and keeps a replica that
	// has lost the broker from contradicting one that has not.
	readingLife = time.Minute
)

var (
	streamBytesDesc    = prometheus.NewDesc("switchyard_stream_bytes", "Size of one copy of a stream.", []string{"stream"}, nil)
	streamMessagesDesc = prometheus.NewDesc("switchyard_stream_messages", "Messages on a stream.", []string{"stream"}, nil)
	storageUsedDesc    = prometheus.NewDesc("switchyard_broker_storage_used_bytes", "File storage that the account uses, over all copies.", nil, nil)
	storageLimitDesc   = prometheus.NewDesc("switchyard_broker_storage_limit_bytes", "File storage that the account may use, or +Inf if no limit is known.", nil, nil)
	backlogDesc        = prometheus.NewDesc("switchyard_backlog_events", "Events that a service has not finished, by the broker's count.", []string{"controller"}, nil)
)

// survey exports what the broker knows, until stop is called. A standby does
// so too, because a full broker refuses leases and so leaves no watcher active.
func (w *Watcher) survey(ctx context.Context) (stop func()) {
	if w.config.Alone {
		return func() {} // Its broker is in memory, and serves one service.
	}
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	for _, c := range []*surveyCollector{
		{read: w.readStorage, descs: []*prometheus.Desc{streamBytesDesc, streamMessagesDesc, storageUsedDesc, storageLimitDesc}},
		{read: w.readBacklogs, descs: []*prometheus.Desc{backlogDesc}},
	} {
		w.Metrics.MustRegister(c)
		tasks.Go(func() {
			defer w.Metrics.Unregister(c)
			c.refresh(ctx, w.Log)
		})
	}
	return func() {
		cancel()
		tasks.Wait()
	}
}

func (w *Watcher) readStorage(ctx context.Context) ([]prometheus.Metric, error) {
	storage, err := w.conn.Storage(ctx)
	if err != nil {
		return nil, err
	}
	limit := float64(storage.Limit)
	if limit < 0 {
		limit = math.Inf(1)
	}
	if each := w.config.BrokerStorage.AsApproximateFloat64(); each > 0 {
		limit = min(limit, each*float64(storage.Copies))
	}
	w.storage.Store(new(float64(storage.Used) / limit))
	metrics := []prometheus.Metric{constGauge(storageUsedDesc, float64(storage.Used)), constGauge(storageLimitDesc, limit)}
	for name, size := range storage.Streams {
		metrics = append(metrics, constGauge(streamBytesDesc, float64(size.Bytes), name), constGauge(streamMessagesDesc, float64(size.Messages), name))
	}
	return metrics, nil
}

func (w *Watcher) readBacklogs(ctx context.Context) (metrics []prometheus.Metric, err error) {
	backlogs, err := w.conn.Backlogs(ctx)
	for service, events := range backlogs {
		metrics = append(metrics, constGauge(backlogDesc, float64(events), string(service)))
	}
	return metrics, err
}

func constGauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

// surveyCollector reads in the background, so that a slow broker never fails a scrape.
type surveyCollector struct {
	descs  []*prometheus.Desc
	read   func(context.Context) ([]prometheus.Metric, error)
	latest atomic.Pointer[reading]
}

type reading struct {
	taken   time.Time
	metrics []prometheus.Metric
}

func (c *surveyCollector) refresh(ctx context.Context, log *zap.Logger) {
	retry := backoff.Policy{First: time.Second / 4, Max: surveyInterval}
	for {
		_ = retry.Retry(ctx, func(ctx context.Context) error { // It fails only when ctx ends.
			metrics, err := c.read(ctx)
			if err == nil {
				c.latest.Store(&reading{time.Now(), metrics})
			}
			return err
		}, func(err error) { log.Debug("Could not read the broker's figures", zap.Error(err)) })
		if !backoff.Sleep(ctx, surveyInterval) {
			return
		}
	}
}

func (c *surveyCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		descs <- desc
	}
}

func (c *surveyCollector) Collect(metrics chan<- prometheus.Metric) {
	if r := c.latest.Load(); r != nil && time.Since(r.taken) < readingLife {
		for _, metric := range r.metrics {
			metrics <- metric
		}
	}
}
