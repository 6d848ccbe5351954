# Generated from the chart by make generate. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: switchyard-viewer
  namespace: "switchyard"
  labels:
    app.kubernetes.io/name: "switchyard"
    app.kubernetes.io/part-of: switchyard
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [viewer-nats], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  # An upgrade to a WebSocket is a get.
  - {apiGroups: [""], resources: [pods/portforward], resourceNames: [nats-0, nats-1, nats-2], verbs: [get, create]}
  # These tell the URL of a NATS of your own.
  - {apiGroups: [apps], resources: [deployments], resourceNames: [watcher], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [broker], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: switchyard-operator
  namespace: "switchyard"
  labels:
    app.kubernetes.io/name: "switchyard"
    app.kubernetes.io/part-of: switchyard
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [operator-nats], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  # An upgrade to a WebSocket is a get.
  - {apiGroups: [""], resources: [pods/portforward], resourceNames: [nats-0, nats-1, nats-2], verbs: [get, create]}
  # These tell the URL of a NATS of your own.
  - {apiGroups: [apps], resources: [deployments], resourceNames: [watcher], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [broker], verbs: [get]}
