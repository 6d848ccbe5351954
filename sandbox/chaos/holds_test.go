package chaos_test

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
)

// reviewHolds plays an operator who releases held deletes only if all of their objects are gone.
// A hold must not hide a wrong delete, so one of a live object is a finding for as long as it lasts.
func (c *campaign) reviewHolds(ctx context.Context) (findings []check.Finding, _ error) {
	out, err := c.operate(ctx, "deletes", "-o", "json")
	var held []struct {
		Holder string
		Key    event.Key
	}
	if err == nil {
		err = json.Unmarshal(out, &held)
	}
	if err != nil || len(held) == 0 {
		return nil, err
	}
	live := c.workload.expected()
	for _, h := range held {
		if _, exists := live[strings.TrimSuffix(h.Key.Name, hostSuffix)]; exists {
			findings = append(findings, check.Found(check.LiveDeleted, "%s would delete %s but for its guard", h.Holder, h.Key))
		}
	}
	if len(findings) == 0 {
		c.logf("releasing %d held deletes", len(held))
		_, err = c.operate(ctx, "deletes", "--release", "--yes")
	}
	return findings, err
}
