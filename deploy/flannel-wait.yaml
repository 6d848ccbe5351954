# A patch for flannel's DaemonSet, which makes flanneld wait for the annotator. See docs/reference/annotator.md.
# Put in your own image, and the annotator's own settings if it has any.
spec:
  template:
    spec:
      initContainers:
        - name: wait-for-annotator
          image: registry.invalid/switchyard/annotator:v0.2.0
          args: [wait]
          env:
            - {name: SWITCHYARD_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
