package service

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
)

const (
	yes, no = metav1.ConditionTrue, metav1.ConditionFalse

	maxMessage = 2000
)

// conditions edits those of one object.
type conditions struct {
	observed *api.Observed
}

func (c conditions) set(kind string, status metav1.ConditionStatus, reason, message string) {
	message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
	meta.SetStatusCondition(&c.observed.Conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message})
}

// get returns the zero condition if there is none.
func (c conditions) get(kind string) metav1.Condition {
	if found := meta.FindStatusCondition(c.observed.Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

func (c conditions) remove(kinds ...string) {
	for _, kind := range kinds {
		meta.RemoveStatusCondition(&c.observed.Conditions, kind)
	}
}

// stamp records which generation the status speaks of.
func (c conditions) stamp(generation int64) {
	c.observed.ObservedGeneration = generation
	for i := range c.observed.Conditions {
		c.observed.Conditions[i].ObservedGeneration = generation
	}
}
