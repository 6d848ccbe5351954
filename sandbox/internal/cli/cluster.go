package cli

import (
	"context"
	"log"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/kubeadm"
)

func clusterCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "cluster --dir DIR",
		Short: "Run a kubeadm cluster of three Nodes in containers, with Switchyard's images",
		Long: `Run a kubeadm control plane and two workers as containers on an internal network
of the local Docker engine, until interrupted. Then remove them.
DIR/env appears when the cluster is ready. Nothing of Switchyard is installed.`,
		Args:    cobra.NoArgs,
		PreRunE: requireDir(&dir),
		RunE: action(func(ctx context.Context, out *log.Logger) error {
			return runCluster(ctx, out, dir)
		}),
	}
	cmd.Flags().StringVar(&dir, "dir", "", "directory for the env file, the kubeconfig and logs (required)")
	return cmd
}

func runCluster(ctx context.Context, out *log.Logger, dir string) error {
	out.Printf("Starting a cluster in %s", dir)
	cluster, err := kubeadm.Start(ctx, kubeadm.Options{Dir: dir, Progress: out})
	if err != nil {
		return err
	}
	out.Printf("\nKubernetes %s runs in these containers:", cluster.Version)
	for _, node := range cluster.Nodes {
		out.Printf("  %-34s %s", node.Name, node.Internal)
	}
	out.Printf("\nInstall Switchyard from another shell:\n  set -a; . %s; set +a", shellescape.Quote(cluster.EnvFile()))
	out.Print("  bin/helm install switchyard deploy/chart --namespace switchyard --create-namespace --wait")
	out.Print(stopHint)
	<-ctx.Done()
	out.Print("Removing the cluster")
	return cluster.Stop()
}
