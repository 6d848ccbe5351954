# Three workers for machine-actuator. The project and the zone are those of the
# sandbox's simulator. On GCE, name your own, and an image that has cloud-init,
# kubeadm, the kubelet and a container runtime.
---
apiVersion: switchyard.dev/v1alpha1
kind: Cluster
metadata:
  name: main
spec:
  provider:
    gce: {project: sandbox, zone: us-central1-a}
---
apiVersion: switchyard.dev/v1alpha1
kind: MachineSet
metadata:
  name: workers
spec:
  replicas: 3
  template:
    spec:
      version: v1.37.2
      provider:
        gce:
          machineType: e2-standard-2
          image: projects/sandbox/global/images/kubernetes-{version}
      nodeLabels:
        node-role.kubernetes.io/worker: ""
