package gcesim

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// GCE tells the time with a Pacific offset, which a careless parser drops.
var pacific = time.FixedZone("", -8*60*60)

var operationErrorStatuses = map[string]int{
	"QUOTA_EXCEEDED":                            http.StatusForbidden,
	"IP_SPACE_EXHAUSTED":                        http.StatusBadRequest,
	"RESOURCE_NOT_FOUND":                        http.StatusNotFound,
	"RESOURCE_ALREADY_EXISTS":                   http.StatusConflict,
	"RESOURCE_POOL_EXHAUSTED":                   http.StatusServiceUnavailable,
	"ZONE_RESOURCE_POOL_EXHAUSTED":              http.StatusServiceUnavailable,
	"ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS": http.StatusServiceUnavailable,
}

type instanceResource struct {
	success
	Kind              string              `json:"kind"`
	ID                string              `json:"id"`
	Name              string              `json:"name"`
	Zone              string              `json:"zone"`
	SelfLink          string              `json:"selfLink"`
	Status            string              `json:"status"`
	CreationTimestamp string              `json:"creationTimestamp"`
	MachineType       string              `json:"machineType"`
	Labels            map[string]string   `json:"labels,omitempty"`
	Metadata          metadata            `json:"metadata"`
	Disks             []diskResource      `json:"disks,omitempty"`
	NetworkInterfaces []interfaceResource `json:"networkInterfaces"`
	ServiceAccounts   []serviceAccount    `json:"serviceAccounts,omitempty"`
	Tags              tags                `json:"tags"`
	CanIPForward      bool                `json:"canIpForward"`
}

type diskResource struct {
	Boot       bool  `json:"boot"`
	AutoDelete bool  `json:"autoDelete"`
	DiskSizeGB int64 `json:"diskSizeGb,string"`
}

type interfaceResource struct {
	networkInterface
	Name      string `json:"name"`
	NetworkIP string `json:"networkIP,omitempty"`
}

type operationResource struct {
	success
	Kind                string           `json:"kind"`
	ID                  string           `json:"id"`
	Name                string           `json:"name"`
	Zone                string           `json:"zone"`
	SelfLink            string           `json:"selfLink"`
	ClientOperationID   string           `json:"clientOperationId"`
	OperationType       string           `json:"operationType"`
	TargetID            string           `json:"targetId"`
	TargetLink          string           `json:"targetLink"`
	Status              string           `json:"status"`
	Progress            int              `json:"progress"`
	InsertTime          string           `json:"insertTime"`
	StartTime           string           `json:"startTime"`
	EndTime             string           `json:"endTime,omitempty"`
	Error               *operationErrors `json:"error,omitempty"`
	HTTPErrorStatusCode int              `json:"httpErrorStatusCode,omitempty"`
	HTTPErrorMessage    string           `json:"httpErrorMessage,omitempty"`
}

type operationErrors struct {
	Errors []operationError `json:"errors"`
}

type operationError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (c *Cloud) renderInstance(vm *instance) instanceResource {
	zone := c.zoneURL(vm.Zone)
	out := instanceResource{
		Kind: "compute#instance", ID: vm.id, Name: vm.Name, Zone: zone, SelfLink: zone + "/instances/" + vm.Name,
		Status: vm.Status, CreationTimestamp: timestamp(vm.created), MachineType: zone + "/machineTypes/" + vm.MachineType,
		Labels: vm.Labels, Metadata: vm.spec.Metadata,
		ServiceAccounts: vm.spec.ServiceAccounts, Tags: vm.spec.Tags, CanIPForward: vm.spec.CanIPForward,
	}
	for _, d := range vm.spec.Disks {
		out.Disks = append(out.Disks, diskResource{d.Boot, d.AutoDelete, cmp.Or(d.InitializeParams.DiskSizeGB, minDiskGB)})
	}
	for i, nic := range vm.spec.NetworkInterfaces {
		out.NetworkInterfaces = append(out.NetworkInterfaces, interfaceResource{networkInterface: nic, Name: "nic" + strconv.Itoa(i)})
	}
	if vm.Status != statusProvisioning {
		out.NetworkInterfaces[0].NetworkIP = vm.address.String()
	}
	return out
}

func (c *Cloud) renderOperation(op *operation) operationResource {
	zone := c.zoneURL(op.target.zone)
	out := operationResource{
		Kind: "compute#operation", ID: op.id, Name: op.name, Zone: zone, SelfLink: zone + "/operations/" + op.name,
		ClientOperationID: op.requestID, OperationType: op.verb,
		TargetID: op.targetID, TargetLink: zone + "/instances/" + op.target.name,
		Status: "RUNNING", InsertTime: timestamp(op.started), StartTime: timestamp(op.started),
	}
	if !op.ended.IsZero() {
		out.Status, out.Progress, out.EndTime = "DONE", 100, timestamp(op.ended)
	}
	if op.errorCode != "" {
		// The text leaves the code out, so that a client cannot rely on it.
		out.Error = &operationErrors{[]operationError{{op.errorCode, "The request could not be fulfilled"}}}
		out.HTTPErrorStatusCode = cmp.Or(operationErrorStatuses[op.errorCode], http.StatusInternalServerError)
		out.HTTPErrorMessage = http.StatusText(out.HTTPErrorStatusCode)
	}
	return out
}

func timestamp(t time.Time) string { return t.In(pacific).Format("2006-01-02T15:04:05.000-07:00") }
