// Package cluster_test runs the shipped install on a real kubeadm cluster.
package cluster_test

import (
	"flag"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/kubeadm"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var dir = flag.String("dir", "", "run the test, with the cluster's files and logs in this `directory`")

func TestCluster(t *testing.T) {
	if *dir == "" {
		t.Skip("run make cluster-test")
	}
	kept := newArchive(t)
	if t.Run("first", func(t *testing.T) { checkFirstCluster(startSite(t, kept)) }) {
		t.Run("one restore brings the application to a new cluster", func(t *testing.T) { startSite(t, kept).in(t).checkDrill() })
	}
}

// startSite makes a cluster that is destroyed when the test ends.
func startSite(t *testing.T, kept *archive) *site {
	engine, err := kubeadm.LocalEngine(t.Context())
	Must(t, err)
	before := hostSettings(t)
	cluster, err := kubeadm.Start(t.Context(), kubeadm.Options{Dir: *dir, VerifyKubelets: true})
	Must(t, err)
	t.Cleanup(func() {
		Must(t, cluster.Stop())
		checkHostSettings(t, before)
		checkNothingIsLeft(t, engine, cluster.Network)
	})
	return newSite(t, cluster, kept)
}

// checkFirstCluster runs steps that each begin where the last one ended.
func checkFirstCluster(s *site) {
	for _, step := range []struct {
		name string
		run  func(*site)
	}{
		{"the cluster is confined", (*site).checkConfinement},
		{"a released install is upgraded and loses nothing", (*site).checkUpgrade},
		{"a first install changes nothing", (*site).checkFirstInstall},
		{"the CLI needs only a kubeconfig", (*site).checkCLI},
		{"an application is archived, and rest makes no commit", (*site).archiveApplication},
		{"Pods talk at the annotator's addresses", (*site).checkFlannel},
		{"a request goes through Avi to a Pod", (*site).checkAvi},
		{"a Machine joins, runs a Pod, and is drained", (*site).checkMachine},
		{"a Machine that lacks a file or a user does not join", (*site).checkFailedBootstrap},
		{"a Machine joins without cloud-init", (*site).checkImageWithoutCloudInit},
		{"a new Node behind NAT needs no step by hand", (*site).checkNewNodeBehindNAT},
		{"workloads are archived, deleted and restored", (*site).checkRestore},
		{"work goes on without a broker", (*site).checkBrokerLoss},
		{"work goes on without a worker", (*site).checkWorkerLoss},
		{"removal ends, and spares the workers", (*site).checkRemoval},
	} {
		if !s.t.Run(step.name, func(t *testing.T) { step.run(s.in(t)) }) {
			return
		}
	}
}
