// Annotator tells flannel which of each Node's addresses to advertise.
package main

import (
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/annotator/internal/service"
)

func main() { reconcile.Main(service.New()) }
