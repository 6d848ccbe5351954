# The watchers receive the API server's audit events. It needs the Secret watcher-audit.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - audit.yaml
patches:
  - target: {kind: Deployment, name: watcher}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --audit-addr=:8443}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --audit-tls-dir=/etc/switchyard/audit}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: audit, containerPort: 8443}}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: audit, mountPath: /etc/switchyard/audit, readOnly: true}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: audit, secret: {secretName: watcher-audit}}}
