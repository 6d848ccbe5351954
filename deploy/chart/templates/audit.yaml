{{- if .Values.audit.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "switchyard.metadata" (list . "watcher-audit") | nindent 2 }}
spec:
  {{- with .Values.audit.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    app.kubernetes.io/name: watcher
  ports:
    - {name: audit, port: 8443, targetPort: audit}
{{- if .Values.networkPolicy.enabled }}
---
# The API server is on a host's network, which no selector names. Its certificate admits it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "switchyard.metadata" (list . "watcher-audit") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: watcher
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: audit
{{- end }}
{{- end }}
