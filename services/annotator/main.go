// Annotator tells flannel which of each Node's addresses to advertise.
package main

import (
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/annotator/internal/controller"
)

func main() { reconcile.Main(controller.Service()) }
