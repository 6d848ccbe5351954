# Checks every hour that the archive can be restored, and is up to date. See docs/reference/history.md.
# alert.yaml is not listed, as it needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cronjob.yaml
  - rbac.yaml
  - network.yaml
labels:
  - pairs:
      app.kubernetes.io/name: archiver-verify
      app.kubernetes.io/part-of: switchyard
    includeTemplates: true
