package gcesim

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

func (c *Cloud) insert(in *call, fault Fault) resource {
	if flaw := in.body.check(in.zone); flaw != nil {
		return flaw
	}
	if c.instances.find(in.zone, in.Name) != nil {
		return refuse(http.StatusConflict,
			fmt.Sprintf("The resource 'projects/%s/zones/%s/instances/%s' already exists", Project, in.zone, in.Name))
	}
	if slices.ContainsFunc(in.body.Disks, func(d disk) bool { return !d.AutoDelete }) {
		c.recordViolation(in, "a disk without autoDelete outlives its instance")
	}
	vm := c.newInstance(in.body.describe(in.zone), in.body, time.Now())
	if fault.Hidden {
		vm.hiddenUntil = fault.Hold
	}
	c.instances.add(vm)
	record := vm.Instance
	record.UserData = ""
	c.journal.created.add(record)

	return c.startOperation(in, vm, fault, func() {
		if fault.OperationError != "" {
			c.instances.remove(vm)
			return
		}
		vm.Status = statusRunning
		if c.instances.holds(vm) && vm.UserData != "" && !c.opts.NoGuests {
			vm.system = &system{holdBoot: fault.HoldBoot}
			c.boot(vm)
		}
	})
}

func (c *Cloud) delete(in *call, fault Fault) resource {
	vm := c.instances.find(in.zone, in.target)
	if vm == nil {
		return notFound(in.zone, "instances", in.target)
	}
	if vm.busy {
		return &refusal{
			status: http.StatusBadRequest, reason: "resourceNotReady",
			message: fmt.Sprintf("The resource 'projects/%s/zones/%s/instances/%s' is not ready", Project, vm.Zone, vm.Name),
		}
	}
	if fault.OperationError != "" {
		return c.startOperation(in, vm, fault, func() {})
	}
	vm.Status = statusStopping
	return c.startOperation(in, vm, fault, func() { c.destroy(vm) })
}

// destroy removes vm only once its guest has stopped, so that the guest of an
// absent instance sends nothing. It needs mu, and releases it meanwhile.
func (c *Cloud) destroy(vm *instance) {
	last := vm.system
	vm.system = nil
	c.halt(last)
	c.instances.remove(vm)
}
