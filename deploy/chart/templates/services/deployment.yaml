{{- $services := include "switchyard.services" . | fromJson }}
{{- $external := .Values.nats.external }}
{{- if and $external.caSecret (not $external.url) }}
  {{- fail "nats.external.caSecret needs nats.external.url" }}
{{- end }}
{{- range $name, $service := $services }}
{{- $audit := and (eq $name "watcher") $.Values.audit.enabled }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "switchyard.metadata" (list $ $name) | nindent 2 }}
    app.kubernetes.io/component: {{ eq $name "watcher" | ternary "watcher" "consumer" }}
spec:
  {{- if not .autoscaling.enabled }}
  replicas: {{ int .replicas }}
  {{- end }}
  # A new pod is ready before an old one goes. In an outage a rollout therefore
  # waits, unless it is the cure.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ quote $name }}
  template:
    metadata:
      labels:
        {{- merge (include "switchyard.labels" $name | fromYaml) .podLabels | toYaml | nindent 8 }}
      {{- with .podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $name }}
      {{- if not .hasRole }}
      automountServiceAccountToken: false
      {{- end }}
      # A service hands over and exits within 25 s.
      terminationGracePeriodSeconds: 30
      {{- include "switchyard.pod" (list $ .) | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/part-of: switchyard
          matchLabelKeys: [app.kubernetes.io/name]
      containers:
        # Every service's container has this name, so that one patch fits all.
        - name: main
          image: {{ quote .image }}
          args:
            - --http-addr=:8080
            - --nats-user={{ $name }}
            - --nats-password-file=/etc/switchyard/broker/password
            - --nats-ca=/etc/switchyard/{{ empty $external.caSecret | ternary "broker" "authority" }}/ca.crt
            {{- if eq $name "watcher" }}
            {{- include "switchyard.watcherArgs" (list $ $services) | nindent 12 }}
            {{- else if eq $name "archiver" }}
            - --local-dir=/var/lib/archiver/archive
            {{- end }}
            {{- if $audit }}
            - --audit-addr=:8443
            - --audit-tls-dir=/etc/switchyard/audit
            {{- end }}
            {{- range $flag, $value := .flags }}
            {{- range kindIs "slice" $value | ternary $value (list $value) }}
            - {{ printf "--%s=%s" $flag (include "switchyard.text" .) | toJson }}
            {{- end }}
            {{- end }}
            {{- if .dryRun }}
            - --dry-run
            {{- end }}
          {{- with .configMap }}
          envFrom:
            - configMapRef: {name: {{ quote . }}}
          {{- end }}
          env:
            - name: NATS_URL
              value: {{ $external.url | default "tls://nats:4222" | quote }}
            {{- if not (hasKey .env "GOMEMLIMIT") }}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
            {{- end }}
            {{- if and (eq $name "archiver") (not (include "switchyard.hasSetting" (list . (first .shipped.needs)))) }}
            # The pod waits for this key. Without a remote, the archive would die with the pod.
            - name: SWITCHYARD_GIT_URL
              valueFrom:
                configMapKeyRef: {name: {{ quote .configMap }}, key: SWITCHYARD_GIT_URL}
            {{- end }}
            {{- if eq $name "machine-actuator" }}
            - name: SWITCHYARD_INSTALL_NAMESPACE
              value: {{ quote $.Release.Namespace }}
            {{- end }}
            {{- range $variable, $value := .env }}
            - name: {{ quote $variable }}
              {{- if kindIs "map" $value }}
              valueFrom: {{ toJson $value }}
              {{- else }}
              value: {{ include "switchyard.text" $value | toJson }}
              {{- end }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if $audit }}
            - {name: audit, containerPort: 8443}
            {{- end }}
          # /healthz asks no other system, so an outage restarts nothing.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            {{- toYaml .resources | nindent 12 }}
          {{- include "switchyard.container" $ | nindent 10 }}
          volumeMounts:
            - {name: broker, mountPath: /etc/switchyard/broker, readOnly: true}
            - {name: files, mountPath: /etc/switchyard/files, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $external.caSecret }}
            - {name: authority, mountPath: /etc/switchyard/authority, readOnly: true}
            {{- end }}
            {{- if eq $name "archiver" }}
            - {name: clone, mountPath: /var/lib/archiver}
            {{- end }}
            {{- if $audit }}
            - {name: audit, mountPath: /etc/switchyard/audit, readOnly: true}
            {{- end }}
            {{- with .volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: broker
          secret: {secretName: {{ .natsSecret | default (print $name "-nats") | quote }}}
        - name: files
          secret: {secretName: {{ .filesSecret | default (print $name "-files") | quote }}, optional: {{ empty .filesSecret }}}
        - name: tmp
          emptyDir: {}
        {{- with $external.caSecret }}
        - name: authority
          secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
        {{- end }}
        {{- if eq $name "archiver" }}
        - name: clone
          emptyDir: {}
        {{- end }}
        {{- if $audit }}
        - name: audit
          secret: {secretName: watcher-audit}
        {{- end }}
        {{- with .volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
{{ include "switchyard.budget" (list $ $name) }}
{{- end }}
