// Avi-sync puts the cluster's Services and Ingresses on an Avi load balancer.
package main

import (
	"github.com/switchyard-k8s/switchyard/internal/builtin"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/service"
)

func main() { builtin.Main(service.New()) }
