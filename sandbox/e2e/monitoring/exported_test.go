package monitoring_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/probe"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// These read as much PromQL as we write, which saves depending on Prometheus.
// A word that they do not know counts as a metric, and so fails the test.
var (
	grouping  = regexp.MustCompile(`\b(?:by|on|without|ignoring) *\(([^)]*)\)`)
	selector  = regexp.MustCompile(`\b([a-zA-Z_][\w:]*)(\{[^}]*\}| *\()?`)
	matcher   = regexp.MustCompile(`(\w+)(=~|!~|!=|=)"([^"]*)"`)
	notMetric = []string{"and", "or", "unless", "bool", "offset", "Inf"}
)

// exports holds the series of running programs, by metric.
type exports map[string][]model.Metric

func scrape(t *testing.T, addresses []string) exports {
	t.Helper()
	all := exports{}
	for _, address := range addresses {
		body, err := probe.Get(t.Context(), "http://"+address+"/metrics")
		Must(t, err)
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
		Must(t, err)
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
		Must(t, err)
		for _, sample := range samples {
			sample.Metric[model.InstanceLabel] = model.LabelValue(address) // As Prometheus would.
			name := string(sample.Metric[model.MetricNameLabel])
			all[name] = append(all[name], sample.Metric)
		}
	}
	return all
}

// relabelled matches a metric whose labels a query drops, to give it others.
var relabelled = regexp.MustCompile(`label_replace\(max\((\w+)\)[^)]*\)`)

// check finds what the query names and nothing exports. Every metric of a query
// must have each label that the query groups by, joins on or shows.
func (e exports) check(q query) error {
	// Counts keep no label, so each is a query of its own.
	if first, rest, found := strings.Cut(q.expr, "\nor count("); found {
		return errors.Join(e.check(query{source: q.source, expr: first}), e.check(query{source: q.source, expr: "count(" + rest}))
	}
	labels := slices.Clone(q.shown)
	for _, list := range captures(grouping, q.expr) {
		labels = append(labels, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
	}
	var problems []error
	metrics := 0
	for _, word := range selector.FindAllStringSubmatch(grouping.ReplaceAllString(relabelled.ReplaceAllString(q.expr, "$1"), ""), -1) {
		name, rest := word[1], word[2]
		if strings.HasSuffix(rest, "(") || slices.Contains(notMetric, name) {
			continue
		}
		metrics++
		needed := labels
		if strings.Contains(q.expr, "label_replace(max("+name+")") {
			needed = nil
		}
		problems = append(problems, e.checkMetric(name, needed, matcher.FindAllStringSubmatch(rest, -1)))
	}
	if metrics == 0 {
		problems = append(problems, errors.New("names no metric"))
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("%s: %w", q.source, err)
	}
	return nil
}

func (e exports) checkMetric(name string, labels []string, matchers [][]string) error {
	if len(e[name]) == 0 {
		return fmt.Errorf("nothing exports %s", name)
	}
	for _, label := range labels {
		if !e.hasValue(name, label, ".+") {
			return fmt.Errorf("%s has no label %s", name, label)
		}
	}
	// A matcher that excludes must hit something too, or it excludes nothing.
	for _, m := range matchers {
		label, operator, pattern := m[1], m[2], m[3]
		if !strings.HasSuffix(operator, "~") {
			pattern = regexp.QuoteMeta(pattern)
		}
		if !e.hasValue(name, label, pattern) {
			return fmt.Errorf("no series of %s has a %s like %q", name, label, pattern)
		}
	}
	return nil
}

func (e exports) hasValue(name, label, pattern string) bool {
	whole := regexp.MustCompile("^(?:" + pattern + ")$")
	return slices.ContainsFunc(e[name], func(series model.Metric) bool {
		value, found := series[model.LabelName(label)]
		return found && whole.MatchString(string(value))
	})
}

func TestCheckFindsWhatIsNotExported(t *testing.T) {
	exported := exports{"depth": {{"controller": "annotator"}}}
	for expr, good := range map[string]bool{
		`sum by (controller) (rate(depth{controller=~"[^_]+"}[5m])) < +Inf`: true,
		`depth unless on (controller) dpeth`:                                false,
		`sum by (service) (depth)`:                                          false,
		`depth{service!="a"}`:                                               false,
		`depth{controller="archiver"}`:                                      false,
		`vector(0)`:                                                         false,
	} {
		if err := exported.check(query{expr: expr}); (err == nil) != good {
			t.Errorf("%s: %v", expr, err)
		}
	}
}

// manualQueries has one for each metric that the manual names.
func manualQueries(t *testing.T) (queries []query) {
	t.Helper()
	for _, name := range captures(regexp.MustCompile("`((?:switchyard|workqueue|controller_runtime)_\\w+)`"), read(t, manual)) {
		queries = append(queries, query{source: manual, expr: name})
	}
	return queries
}

func everyMetricAndLabelIsExported(t *testing.T, addresses []string) {
	queries := slices.Concat(alertQueries(t), dashboardQueries(t))
	Eventually(t, func() error {
		exported := scrape(t, addresses)
		var problems []error
		for _, q := range queries {
			problems = append(problems, exported.check(q))
		}
		for _, q := range manualQueries(t) {
			if len(exported[q.expr+"_bucket"]) == 0 {
				problems = append(problems, exported.check(q))
			}
		}
		return errors.Join(problems...)
	})
}
