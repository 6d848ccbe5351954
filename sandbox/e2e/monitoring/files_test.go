// Package monitoring_test holds deploy/monitoring to its manual, to Prometheus
// and to the metrics of running services.
package monitoring_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/checkout"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const (
	alertsFile    = "deploy/monitoring/alerts.yaml"
	alertTests    = "deploy/monitoring/alerts_test.yaml"
	dashboardFile = "deploy/monitoring/dashboard.json"
	manual        = "docs/reference/monitoring.md"
)

func path(t *testing.T, file string) string {
	t.Helper()
	root, err := checkout.Root()
	Must(t, err)
	return filepath.Join(root, file)
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(path(t, file))
	Must(t, err)
	return string(content)
}

func decode[T any](t *testing.T, file string) (value T) {
	t.Helper()
	Must(t, yaml.Unmarshal([]byte(read(t, file)), &value))
	return value
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Record      string            `json:"record,omitempty"`
	Expr        string            `json:"expr"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func alerts(t *testing.T) (all []rule) {
	t.Helper()
	for _, group := range decode[ruleFile](t, alertsFile).Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("found no alert")
	}
	return all
}

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query, AllValue string }
	}
	Panels []struct {
		Type, Title string
		Datasource  struct{ UID string }
		Targets     []struct{ Expr, LegendFormat string }
	}
}

// query is an expression, and the labels that are read from its result.
type query struct {
	source, expr string
	shown        []string
}

var (
	legendLabel  = regexp.MustCompile(`\{\{ *(\w+) *\}\}`)
	summaryLabel = regexp.MustCompile(`\$labels\.(\w+)`)
	labelValues  = regexp.MustCompile(`^label_values\((.+), *(\w+)\)$`)
)

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func alertQueries(t *testing.T) (queries []query) {
	t.Helper()
	for _, alert := range alerts(t) {
		queries = append(queries, query{alert.Alert, alert.Expr, captures(summaryLabel, alert.Annotations["summary"])})
	}
	return queries
}

// dashboardQueries returns what Grafana would send with every variable at All.
func dashboardQueries(t *testing.T) (queries []query) {
	t.Helper()
	board := decode[dashboard](t, dashboardFile)
	values := []string{"$__rate_interval", "1m"}
	for _, variable := range board.Templating.List {
		if variable.Type != "query" {
			continue
		}
		call := labelValues.FindStringSubmatch(variable.Query)
		if call == nil {
			t.Fatalf("cannot read the query of the variable %s", variable.Name)
		}
		queries = append(queries, query{"variable " + variable.Name, call[1], call[2:]})
		values = append(values, "$"+variable.Name, variable.AllValue)
	}
	for _, panel := range board.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("panel %s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			expr := strings.NewReplacer(values...).Replace(target.Expr)
			if strings.Contains(expr, "$") {
				t.Errorf("panel %s uses an unknown variable: %s", panel.Title, expr)
			}
			queries = append(queries, query{"panel " + panel.Title, expr, captures(legendLabel, target.LegendFormat)})
		}
	}
	return queries
}
