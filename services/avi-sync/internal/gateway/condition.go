package gateway

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	v1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Every kind of the API spells these the same.
const (
	accepted     = string(v1.GatewayConditionAccepted)
	programmed   = string(v1.GatewayConditionProgrammed)
	resolvedRefs = string(v1.GatewayConditionResolvedRefs)

	maxMessage = 1024
)

// Fault is the reason and the message of a condition that tells of trouble.
type Fault struct{ reason, message string }

// Faultf takes one of the API's reasons.
func Faultf[Reason ~string](reason Reason, format string, args ...any) *Fault {
	message := fmt.Sprintf(format, args...)
	return &Fault{string(reason), strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")}
}

func (f *Fault) String() string { return f.message }

// conditions edits a list in place. It keeps other types, and the time of a status that stays.
type conditions struct {
	list       *[]metav1.Condition
	generation int64
}

func (c conditions) set(kind string, status metav1.ConditionStatus, why Fault) {
	meta.SetStatusCondition(c.list, metav1.Condition{Type: kind, Status: status, Reason: why.reason, Message: why.message, ObservedGeneration: c.generation})
}

// trueUnless sets a condition whose reason, if all is well, is its type.
func (c conditions) trueUnless(kind string, fault *Fault) {
	if fault == nil {
		c.set(kind, metav1.ConditionTrue, Fault{reason: kind})
	} else {
		c.set(kind, metav1.ConditionFalse, *fault)
	}
}

// onlyWith sets a condition that is absent if all is well.
func (c conditions) onlyWith(kind string, fault *Fault) {
	if fault == nil {
		meta.RemoveStatusCondition(c.list, kind)
	} else {
		c.set(kind, metav1.ConditionTrue, *fault)
	}
}
