package gcesim

import (
	"strconv"
	"time"
)

// operationLifetime is how long a finished operation is kept.
const operationLifetime = time.Hour

type operation struct {
	id, name, verb, requestID string
	// The instance itself is not held, so that its user data can be freed.
	target   zonalName
	targetID string
	// ended is zero until it is DONE.
	started, ended time.Time
	errorCode      string
}

// answers reports whether in repeats the request that started op.
func (op *operation) answers(in *call) bool {
	return in.Verb == op.verb && in.zone == op.target.zone &&
		(in.target == op.targetID || !numericID.MatchString(in.target) && in.Name == op.target.name)
}

type operationIndex struct {
	byName      map[string]*operation
	byRequestID map[string]*operation
	// finished is in the order of their end.
	finished []*operation
}

func newOperationIndex() operationIndex {
	return operationIndex{byName: map[string]*operation{}, byRequestID: map[string]*operation{}}
}

// expire forgets the operations that had ended by the given time.
func (x *operationIndex) expire(endedBy time.Time) {
	for len(x.finished) > 0 && !x.finished[0].ended.After(endedBy) {
		delete(x.byName, x.finished[0].name)
		delete(x.byRequestID, x.finished[0].requestID)
		x.finished = x.finished[1:]
	}
}

// startOperation has finish called, with mu held, just before it is DONE.
func (c *Cloud) startOperation(in *call, vm *instance, fault Fault, finish func()) resource {
	id := strconv.FormatUint(c.nextID(), 10)
	op := &operation{
		id: id, name: "operation-" + id, verb: in.Verb, requestID: in.RequestID,
		target: zonalName{vm.Zone, vm.Name}, targetID: vm.id, started: time.Now(),
	}
	c.operations.byName[op.name] = op
	c.operations.byRequestID[op.requestID] = op
	vm.busy = true
	c.spawn(func() {
		select {
		case <-time.After(c.opts.OperationTime):
		case <-c.lifetime.Done():
		}
		if !await(c.lifetime, fault.Hold) {
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		finish()
		vm.busy = false
		op.ended, op.errorCode = time.Now(), fault.OperationError
		c.operations.finished = append(c.operations.finished, op)
	})
	return c.renderOperation(op)
}
