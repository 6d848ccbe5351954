// Machine-actuator turns Machine objects into VMs that join the cluster, and removes them again.
package main

import (
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/service"
)

func main() { reconcile.Main(service.New()) }
