# Generated from the chart by make generate. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "avi-sync"
  namespace: "switchyard"
  labels:
    app.kubernetes.io/name: "avi-sync"
    app.kubernetes.io/part-of: switchyard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: switchyard-avi-sync
  labels:
    app.kubernetes.io/name: "avi-sync"
    app.kubernetes.io/part-of: switchyard
rules:
  # The cluster's identity.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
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
---
# The watcher reads these on behalf of avi-sync.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: switchyard-watcher:avi-sync
  labels:
    app.kubernetes.io/name: "avi-sync"
    app.kubernetes.io/part-of: switchyard
  annotations:
    switchyard.dev/reads: "services,nodes,namespaces,endpointslices.discovery.k8s.io,ingresses.networking.k8s.io,ingressclasses.networking.k8s.io,gatewayclasses.gateway.networking.k8s.io?,gateways.gateway.networking.k8s.io?,listenersets.gateway.networking.k8s.io?,httproutes.gateway.networking.k8s.io?,grpcroutes.gateway.networking.k8s.io?,tlsroutes.gateway.networking.k8s.io?,tcproutes.gateway.networking.k8s.io?,udproutes.gateway.networking.k8s.io?,referencegrants.gateway.networking.k8s.io?,hostrules.ako.vmware.com?,httprules.ako.vmware.com?"
rules:
  - {apiGroups: [""], resources: ["services","nodes","namespaces"], verbs: [list, watch]}
  - {apiGroups: ["ako.vmware.com"], resources: ["hostrules","httprules"], verbs: [list, watch]}
  - {apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: [list, watch]}
  - {apiGroups: ["gateway.networking.k8s.io"], resources: ["gatewayclasses","gateways","listenersets","httproutes","grpcroutes","tlsroutes","tcproutes","udproutes","referencegrants"], verbs: [list, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: ["ingresses","ingressclasses"], verbs: [list, watch]}
  # To notice at once that a CRD has come or gone.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: switchyard-avi-sync
  labels:
    app.kubernetes.io/name: "avi-sync"
    app.kubernetes.io/part-of: switchyard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "switchyard-avi-sync"}
subjects:
  - {kind: ServiceAccount, name: "avi-sync", namespace: "switchyard"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: switchyard-watcher:avi-sync
  labels:
    app.kubernetes.io/name: "avi-sync"
    app.kubernetes.io/part-of: switchyard
  annotations:
    switchyard.dev/reads: "services,nodes,namespaces,endpointslices.discovery.k8s.io,ingresses.networking.k8s.io,ingressclasses.networking.k8s.io,gatewayclasses.gateway.networking.k8s.io?,gateways.gateway.networking.k8s.io?,listenersets.gateway.networking.k8s.io?,httproutes.gateway.networking.k8s.io?,grpcroutes.gateway.networking.k8s.io?,tlsroutes.gateway.networking.k8s.io?,tcproutes.gateway.networking.k8s.io?,udproutes.gateway.networking.k8s.io?,referencegrants.gateway.networking.k8s.io?,hostrules.ako.vmware.com?,httprules.ako.vmware.com?"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "switchyard-watcher:avi-sync"}
subjects:
  - {kind: ServiceAccount, name: "watcher", namespace: "switchyard"}
