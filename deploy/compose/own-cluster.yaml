# Points the stack at the cluster of OWN_KUBECONFIG. See docs/reference/compose.md.

x-dry-run: &dry-run
  environment:
    # Their targets are still the simulators, whose addresses and VMs must not reach a real cluster.
    SWITCHYARD_DRY_RUN: "true"

services:
  kubeconfig:
    volumes:
      - ${OWN_KUBECONFIG:?set it to the absolute path of a kubeconfig}:/own-kubeconfig:ro
  annotator: *dry-run
  calico-sync: *dry-run
  avi-sync: *dry-run
  machine-actuator: *dry-run
