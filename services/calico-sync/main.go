// Calico-sync keeps Calico's datastore in step with the cluster's Nodes.
package main

import (
	"github.com/switchyard-k8s/switchyard/internal/builtin"
	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/service"
)

func main() { builtin.Main(service.New()) }
