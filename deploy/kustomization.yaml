# The broker and the watcher, in the namespace switchyard. docs/reference/deploy.md says how to add services.
# The list is in base/ because an overlay cannot build on a directory above it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
