{{- /* Templates cannot make credentials: they would differ at each render, and be stored with the release. */}}
{{- if .Values.credentials.generate }}
{{- $own := include "switchyard.ownServices" . }}
{{- /* An empty --service removes the last account, where none would leave it. */}}
{{- $args := list "credentials" "--in-cluster" (print "--namespace=" .Release.Namespace) (print "--service=" $own) }}
{{- range concat .Values.credentials.hosts (include "switchyard.externalBroker" . | fromJson).hosts | uniq }}
  {{- $args = append $args (print "--host=" .) }}
{{- end }}
{{- $secrets := list "nats-ca" "nats-server" "operator-nats" "viewer-nats" }}
{{- range concat (.Files.Get "files/services.yaml" | fromYaml | keys) (splitList "," $own | compact) | sortAlpha }}
  {{- $secrets = append $secrets (print . "-nats") }}
{{- end }}
{{ include "switchyard.hook" (dict "root" . "name" "switchyard-credentials" "events" "pre-install,pre-upgrade,pre-rollback"
  "program" "switchyard" "args" $args "rules" (dict .Release.Namespace (include "switchyard.credentialsRules" $secrets))) }}
{{- end }}

{{- define "switchyard.credentialsRules" }}
# RBAC cannot limit this verb by name.
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], verbs: [get, update], resourceNames: {{ toJson . }}}
{{- end }}
