{{- /* Bind people to one of these, and the CLI works from their kubeconfig. */}}
{{- range $user := list "viewer" "operator" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: switchyard-{{ $user }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "switchyard.labels" "switchyard" | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $user }}-nats{{ with $.Values.nats.external.caSecret }}, {{ quote . }}{{ end }}], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  # An upgrade to a WebSocket is a get.
  - {apiGroups: [""], resources: [pods/portforward], resourceNames: [nats-0, nats-1, nats-2], verbs: [get, create]}
  # These tell the URL of a NATS of your own.
  - {apiGroups: [apps], resources: [deployments], resourceNames: [watcher], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [broker], verbs: [get]}
{{- end }}
