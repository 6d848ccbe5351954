# Generated from the chart by make generate. Do not edit.
# The API server is on a host's network, which no selector names. Its certificate admits it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: "watcher-audit"
  namespace: "switchyard"
  labels:
    app.kubernetes.io/name: "watcher-audit"
    app.kubernetes.io/part-of: switchyard
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: watcher
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: audit
---
apiVersion: v1
kind: Service
metadata:
  name: "watcher-audit"
  namespace: "switchyard"
  labels:
    app.kubernetes.io/name: "watcher-audit"
    app.kubernetes.io/part-of: switchyard
spec:
  selector:
    app.kubernetes.io/name: watcher
  ports:
    - {name: audit, port: 8443, targetPort: audit}
