package gcesim

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) {
	in, err := readCall(r)
	if err != nil {
		panic(http.ErrAbortHandler) // A client that is killed while sending is no news.
	}
	intercept := c.identify(in)
	var fault Fault
	if c.opts.Bearer != "" && r.Header.Get("Authorization") != "Bearer "+c.opts.Bearer {
		fault.Status = http.StatusUnauthorized
	} else if intercept != nil {
		fault = intercept(in.Request)
	}
	body := c.decide(in, fault)
	if fault.After != nil && fault.Status == 0 {
		fault.After()
	}
	if fault.DropReply {
		panic(http.ErrAbortHandler)
	}
	send(w, body)
}

// identify fills in the instance's name, and returns the interceptor.
func (c *Cloud) identify(in *call) func(Request) Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch in.Verb {
	case verbPoll:
		if op := c.operations.byName[in.target]; op != nil {
			in.Name = op.target.name
		}
	case verbGet, verbDelete:
		if !numericID.MatchString(in.target) {
			in.Name = in.target
		} else if vm := c.instances.find(in.zone, in.target); vm != nil {
			in.Name = vm.Name
		} else if op := c.operations.byRequestID[in.RequestID]; op != nil {
			in.Name = op.target.name
		}
	}
	return c.intercept
}

// decide applies the call, unless the fault refuses it, and records it.
func (c *Cloud) decide(in *call, fault Fault) resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.operations.expire(time.Now().Add(-operationLifetime))
	var body resource
	if fault.Status != 0 {
		body = fault.refusal()
	} else {
		body = c.apply(in, fault)
	}
	if refused, ok := body.(*refusal); ok && refused.violation {
		c.recordViolation(in, refused.message)
	}
	in.Status = body.httpStatus()
	c.journal.requests.add(in.Request)
	return body
}

// apply, and all that it calls, needs mu.
func (c *Cloud) apply(in *call, fault Fault) resource {
	switch {
	case in.flaw != nil:
		return in.flaw
	case in.project != Project:
		return refuse(http.StatusForbidden, fmt.Sprintf("Permission is required for 'projects/%s'", in.project))
	case !slices.Contains(zones, in.zone):
		return invalid("zone", in.zone)
	}
	if first := c.operations.byRequestID[in.RequestID]; first != nil {
		if !first.answers(in) {
			c.recordViolation(in, fmt.Sprintf("the requestId was already used to %s %s", first.verb, first.target.name))
		}
		return c.renderOperation(first)
	}
	switch in.Verb {
	case verbInsert:
		return c.insert(in, fault)
	case verbDelete:
		return c.delete(in, fault)
	case verbGet:
		return c.get(in)
	case verbList:
		return c.list(in)
	default:
		return c.poll(in)
	}
}

func (c *Cloud) get(in *call) resource {
	vm := c.instances.find(in.zone, in.target)
	if vm == nil || vm.hidden() {
		return notFound(in.zone, "instances", in.target)
	}
	return c.renderInstance(vm)
}

func (c *Cloud) poll(in *call) resource {
	op := c.operations.byName[in.target]
	if op == nil || op.target.zone != in.zone {
		return notFound(in.zone, "operations", in.target)
	}
	return c.renderOperation(op)
}
