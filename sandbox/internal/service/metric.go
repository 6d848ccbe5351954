package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
)

// ErrNoMetric means that a replica exports no series of that name. It is an
// error so that a misspelt name cannot pass for a counter at zero.
var ErrNoMetric = errors.New("no such metric")

// Metric scrapes /metrics and sums the series called name that carry all the
// given labels, each written key=value. Names are those of the text format, so
// a histogram is read as NAME_count, NAME_sum and NAME_bucket.
func (r *Replica) Metric(name string, labels ...string) (float64, error) {
	want := model.LabelSet{}
	for _, label := range labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok {
			return 0, fmt.Errorf("label %q is not key=value", label)
		}
		want[model.LabelName(key)] = model.LabelValue(value)
	}
	samples, err := r.scrape()
	if err != nil {
		return 0, fmt.Errorf("scrape %s: %w", r.Name(), err)
	}

	var sum float64
	var found bool
	for _, sample := range samples {
		if string(sample.Metric[model.MetricNameLabel]) != name {
			continue
		}
		found = true
		if hasLabels(sample.Metric, want) {
			sum += float64(sample.Value)
		}
	}
	if !found {
		return 0, fmt.Errorf("%s: %w: %s", r.Name(), ErrNoMetric, name)
	}
	return sum, nil
}

func (r *Replica) scrape() (model.Vector, error) {
	body, err := probe.Get(context.Background(), r.url("/metrics"))
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
}

func hasLabels(metric model.Metric, want model.LabelSet) bool {
	for key, value := range want {
		if metric[key] != value {
			return false
		}
	}
	return true
}
