package service

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/internal/cloud"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/api"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/bootstrap"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/plan"
)

const (
	reasonNoProvider    = "ProviderNotConfigured"
	reasonNoClusterInfo = "ClusterInfoUnusable"
)

// syncCluster only reports whether Machines could be made.
func (a *actuator) syncCluster(ctx context.Context, key reconcile.Key) error {
	cluster, err := a.clusters.Get(ctx, key.Namespace, key.Name)
	if cluster == nil {
		return err
	}
	status, c := &cluster.Status, conditions{&cluster.Status.Observed}
	before := *status
	before.Conditions = slices.Clone(status.Conditions)
	discovery, problem := a.discovery(ctx, cluster)
	status.Provider, status.Endpoint = plan.PlaceOf(cluster, "").Provider, discovery.Endpoint
	switch _, unset := a.provider(status.Provider); {
	case unset != nil:
		problem = reconcile.Permanent(unset)
		c.set(api.Ready, no, reasonNoProvider, unset.Error())
	case problem != nil:
		c.set(api.Ready, no, reasonNoClusterInfo, problem.Error())
	default:
		c.set(api.Ready, yes, api.Ready, "")
		reconcile.Synced(ctx, fmt.Sprintf("its Machines are made on %s, and join at %s", status.Provider, status.Endpoint))
	}
	if c.stamp(cluster.Generation); !reflect.DeepEqual(before, *status) {
		err = a.clusters.updateStatus(ctx, cluster)
	}
	return cmp.Or(err, problem)
}

func (a *actuator) provider(name string) (cloud.Provider, error) {
	if provider := a.providers[name]; provider != nil {
		return provider, nil
	}
	return nil, fmt.Errorf("machine-actuator was started without the --%s flags", name)
}

func (a *actuator) discovery(ctx context.Context, cluster *api.Cluster) (discovery bootstrap.Discovery, _ error) {
	info, err := a.core.ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
	if err == nil {
		discovery, err = bootstrap.ParseClusterInfo(info.Data["kubeconfig"])
	}
	if err != nil {
		return discovery, fmt.Errorf("kube-public/cluster-info, which kubeadm init writes: %w", err)
	}
	if endpoint := cluster.Spec.ControlPlaneEndpoint; endpoint != nil {
		discovery.Endpoint = net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port)))
	}
	return discovery, nil
}

// findCluster returns the Cluster of the name, or with no name the namespace's
// only one. It sets the conditions about that, and returns nil if there is none.
func (a *actuator) findCluster(ctx context.Context, namespace, name string, c conditions) (*api.Cluster, error) {
	all, err := a.clusters.List(ctx, namespace, "")
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(cluster *api.Cluster) bool { return name != "" && cluster.Name != name })
	if len(all) == 1 && all[0].Spec.Paused {
		c.set(api.Paused, yes, api.Paused, "The Cluster is paused, so nothing is changed")
	} else {
		c.remove(api.Paused)
	}
	switch {
	case len(all) == 1:
		c.set(api.ClusterFound, yes, "Found", "")
		return all[0], nil
	case name != "":
		c.set(api.ClusterFound, no, "ClusterNotFound", "There is no Cluster "+name+" in this namespace")
	case len(all) == 0:
		c.set(api.ClusterFound, no, "NoCluster", "There is no Cluster in this namespace")
	default:
		c.set(api.ClusterFound, no, "SeveralClusters", fmt.Sprintf("This namespace has %d Clusters: set spec.clusterName", len(all)))
	}
	return nil, nil
}
