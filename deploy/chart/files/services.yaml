# What each shipped service is, whatever the values say.
#   reads     what the watcher follows for it; a name with a question mark may be missing
#   needs     settings that it cannot start without: any flag or variable of each entry
#   rules     its ClusterRole as a template, and roles its Roles by namespace; as text, to keep the comments
#   ports     where it connects to, beside the broker and the API server
watcher:
  # It is ready only while it follows something.
  reads: [namespaces]

annotator:
  reads: [nodes]
  rules: |
    # get tells a lost race from a rejected patch, and list shows flannel's backend.
    - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  roles:
    default: |
      # A Node's Events are in this namespace.
      - {apiGroups: [""], resources: [events], verbs: [create]}

archiver:
  reads: ["*"]
  needs:
    # Without a remote, the archive would die with the pod.
    - flags: [git-url]
  ports: [22, 443]

avi-sync:
  reads:
    - services
    - nodes
    - namespaces
    - endpointslices.discovery.k8s.io
    - ingresses.networking.k8s.io
    - ingressclasses.networking.k8s.io
    - gatewayclasses.gateway.networking.k8s.io?
    - gateways.gateway.networking.k8s.io?
    - listenersets.gateway.networking.k8s.io?
    - httproutes.gateway.networking.k8s.io?
    - grpcroutes.gateway.networking.k8s.io?
    - tlsroutes.gateway.networking.k8s.io?
    - tcproutes.gateway.networking.k8s.io?
    - udproutes.gateway.networking.k8s.io?
    - referencegrants.gateway.networking.k8s.io?
    - hostrules.ako.vmware.com?
    - httprules.ako.vmware.com?
  needs:
    - {flags: [avi-controller], env: [CTRL_IPADDRESS]}
    - {flags: [avi-username], env: [CTRL_USERNAME]}
    - {flags: [avi-password-file, avi-token-file], env: [CTRL_PASSWORD, CTRL_AUTHTOKEN]}
  ports: [443]
  rules: |
    # Live reads: before a VIP is deleted, and of what the watcher does not follow.
    - {apiGroups: [""], resources: [services], verbs: [get, list]}
    - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
    - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list]}
    - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [get, list]}
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list]}
    - {apiGroups: [crd.projectcalico.org], resources: [blockaffinities], verbs: [get, list]}
    - {apiGroups: [cilium.io], resources: [ciliumnodes], verbs: [get, list]}
    - {apiGroups: [""], resources: [namespaces], verbs: [get]}
    - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses, gateways, listenersets, httproutes, grpcroutes, tlsroutes, tcproutes, udproutes, referencegrants], verbs: [get, list]}
    - {apiGroups: [ako.vmware.com], resources: [hostrules, httprules], verbs: [get, list]}
    # TLS keys never cross the broker. RBAC cannot tell them from other Secrets.
    - {apiGroups: [""], resources: [secrets], verbs: [get]}
    - {apiGroups: [""], resources: [services/status], verbs: [patch]}
    - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch]}
    - apiGroups: [gateway.networking.k8s.io]
      resources: [gatewayclasses/status, gateways/status, listenersets/status, httproutes/status, grpcroutes/status, tlsroutes/status, tcproutes/status, udproutes/status]
      verbs: [patch]
    - {apiGroups: [ako.vmware.com], resources: [hostrules/status, httprules/status], verbs: [patch]}
    - {apiGroups: [""], resources: [events], verbs: [create, patch]}

calico-sync:
  reads: [nodes, pods]
  needs:
    - flags: [etcd-endpoints, datastore-type, config]
      env: [ETCD_ENDPOINTS, ETCD_DISCOVERY_SRV, DATASTORE_TYPE, CALICO_ETCD_ENDPOINTS, CALICO_ETCD_DISCOVERY_SRV, CALICO_DATASTORE_TYPE]
  ports: [2379]
  rules: |
    # A live read comes before each deletion.
    - {apiGroups: [""], resources: [nodes, pods], verbs: [get]}
    - {apiGroups: [kubevirt.io], resources: [virtualmachines, virtualmachineinstances], verbs: [get]}
    # The rest is only for Calico's Kubernetes datastore, which has either group.
    - apiGroups: [crd.projectcalico.org, projectcalico.org]
      resources: [ippools, clusterinformations, ipamconfigs, ipamconfigurations]
      verbs: [list, watch]
    - apiGroups: [crd.projectcalico.org, projectcalico.org]
      resources: [ipamblocks, blockaffinities, ipamhandles]
      verbs: [list, watch, update, delete]
    - apiGroups: [crd.projectcalico.org, projectcalico.org]
      resources: [hostendpoints]
      verbs: [list, watch, create, update, delete]

machine-actuator:
  reads: [clusters.switchyard.dev, machines.switchyard.dev, machinesets.switchyard.dev, nodes]
  needs:
    - flags: [gce-endpoint, docker-host]
  ports: [443, 2376]
  rules: |
    - {apiGroups: [switchyard.dev], resources: [clusters], verbs: [get, list]}
    - {apiGroups: [switchyard.dev], resources: [machinesets], verbs: [get, list, patch]}
    - {apiGroups: [switchyard.dev], resources: [machines], verbs: [get, list, create, update, patch, delete]}
    - {apiGroups: [switchyard.dev], resources: [clusters/status, machines/status, machinesets/status], verbs: [update]}
    # Some clusters ask this of whoever makes a set the owner of a Machine.
    - {apiGroups: [switchyard.dev], resources: [machinesets/finalizers], verbs: [update]}
    # To tell a Machine that someone deleted from one that goes with its CRD.
    - apiGroups: [apiextensions.k8s.io]
      resources: [customresourcedefinitions]
      resourceNames: [clusters.switchyard.dev, machines.switchyard.dev, machinesets.switchyard.dev]
      verbs: [get]
    # To tell that it is being uninstalled.
    - {apiGroups: [""], resources: [namespaces], resourceNames: [{{ quote .Release.Namespace }}], verbs: [get]}
    - {apiGroups: [apps], resources: [deployments], resourceNames: [machine-actuator], verbs: [get]}
    # To label, drain and remove a Machine's Node.
    - {apiGroups: [""], resources: [nodes], verbs: [get, patch, delete]}
    - {apiGroups: [""], resources: [pods], verbs: [list]}
    - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get]}
    - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
    - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # With --serving-certificates.
  approverRules:
    - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get]}
    - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [update]}
    - {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [kubernetes.io/kubelet-serving], verbs: [approve]}
  roles:
    kube-system: |
      # Bootstrap tokens. Their names are random, so this covers every Secret here.
      - {apiGroups: [""], resources: [secrets], verbs: [get, create, update, delete]}
      # The record of the VMs that it has let go of.
      - {apiGroups: [""], resources: [configmaps], resourceNames: [switchyard-released-vms], verbs: [get, create, patch]}
    kube-public: |
      # The address and the CA that a new Node joins with.
      - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get]}
