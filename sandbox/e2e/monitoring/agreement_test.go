package monitoring_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

// verdict is what switchyard status --check says.
type verdict struct {
	Alerts []struct {
		Alert, Text string
		Critical    bool
	}
	failed bool
}

func askStatus(t *testing.T, env []string) (v verdict, _ error) {
	command := exec.CommandContext(t.Context(), filepath.Join(ProgramDir(t), "switchyard"), "status", "--check", "--output=json")
	command.Env = env
	output, err := command.Output()
	v.failed = err != nil
	if json.Unmarshal(output, &v) != nil {
		return v, fmt.Errorf("status printed %q: %w", output, err)
	}
	return v, nil
}

// awaitAgreement waits until the status and a new Prometheus, which remembers no earlier fault,
// have the same alerts at the same severities, and the fault's are among them.
func (s *scene) awaitAgreement(f fault) {
	t, p := s.t, startPrometheus(s.t, s.targets)
	Eventually(t, func() error {
		if scraped := len(p.query("up")); scraped < len(s.targets) {
			return fmt.Errorf("Prometheus has tried %d of %d programs", scraped, len(s.targets))
		}
		status, err := askStatus(t, s.env)
		if err != nil {
			return err
		}
		said, alerted := map[string]bool{}, map[string]bool{}
		for _, problem := range status.Alerts {
			said[strings.TrimPrefix(problem.Alert, "Switchyard")] = problem.Critical
		}
		for _, alert := range p.query(`ALERTS{severity!="info"}`) {
			alerted[strings.TrimPrefix(string(alert.Metric[model.AlertNameLabel]), "Switchyard")] = alert.Metric["severity"] == "critical"
		}
		if alerted["StorageAlmostFull"] {
			delete(alerted, "StorageFilling") // The status says only the worse.
		}
		switch {
		case !maps.Equal(said, alerted):
			return fmt.Errorf("the status has %v, and Prometheus %v: %+v", said, alerted, status)
		case slices.ContainsFunc(f.alerts, func(name string) bool { _, found := said[name]; return !found }), len(f.alerts) == 0 && len(said) > 0:
			return fmt.Errorf("both have %v, want %v: %+v", said, f.alerts, status)
		}
		return errors.Join(Equal("--check fails", status.failed, len(said) > 0), Equal(fmt.Sprintf("%+v says %q", status, f.says), strings.Contains(fmt.Sprint(status), f.says), true))
	})
}

func (s *scene) awaitHealth() {
	Eventually(s.t, func() error {
		status, err := askStatus(s.t, s.env)
		return errors.Join(err, Equal(fmt.Sprintf("--check fails with %+v", status), status.failed, false))
	})
}

func TestStatusAndAlertsAgree(t *testing.T) {
	t.Parallel()
	whole := startWhole(t)
	for _, f := range faultsOfTheWhole {
		if !t.Run(f.name, func(t *testing.T) {
			s := whole.in(t)
			mend := f.inject(s)
			s.awaitAgreement(f)
			mend()
			s.awaitHealth()
		}) {
			return
		}
	}
}

func TestStatusAndAlertsAgreeOnSmallInstalls(t *testing.T) {
	for _, f := range faultsOfSmallInstalls {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			s := &scene{t: t}
			defer f.inject(s)()
			s.awaitAgreement(f)
		})
	}
}

func TestEveryAlertHasItsFault(t *testing.T) {
	all := slices.Concat(faultsOfTheWhole, faultsOfSmallInstalls)
	for _, group := range decode[ruleFile](t, alertsFile).Groups {
		for _, r := range group.Rules {
			raises := func(f fault) bool { return slices.Contains(f.alerts, strings.TrimPrefix(r.Alert, "Switchyard")) }
			if r.Labels["severity"] != "info" && !slices.ContainsFunc(all, raises) {
				t.Errorf("no fault raises %s, so nothing shows that status --check knows it", r.Alert)
			}
		}
	}
}
