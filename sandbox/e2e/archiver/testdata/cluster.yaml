{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: a}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: aux}}
---
{apiVersion: x.example.com/v1, kind: Widget, metadata: {name: a, namespace: shop}, spec: {big: 9007199254740993, ratio: 1.5e-9, "<<": {"on": "yes"}, none: {}, list: [[]]}}
---
{apiVersion: y.example.com/v1, kind: Widget, metadata: {name: a, namespace: shop}, spec: {of: "y"}}
---
{apiVersion: switchyard.dev/v1, kind: Machine, metadata: {name: worker, namespace: shop}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: aux, namespace: aux}
data: {control: "a\u0093b\u007f\u0085", norway: "NO", octal: "0755", time: "12:30", script: "#!/bin/sh\n\techo \n", crlf: "a\r\nb", empty: ""}
binaryData: {blob: AAEC/w==}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "a:b", namespace: shop}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a-b, namespace: shop}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: A-b, namespace: shop}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "é *>.git"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: shop}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: app, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "a:b"}
subjects: [{kind: ServiceAccount, name: app, namespace: shop}]
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {type: NodePort, selector: {app: web}, ports: [{name: chosen, port: 80, nodePort: 30080}, {name: allocated, port: 81}]}
---
{apiVersion: v1, kind: Service, metadata: {name: external, namespace: shop}, spec: {clusterIP: None, ports: [{port: 5432}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: external, namespace: shop}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 5432}]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {serviceAccountName: app, containers: [{name: web, image: web}], volumes: [{name: scratch, emptyDir: {}}]}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open, namespace: shop}, spec: {podSelector: {}, policyTypes: [Egress], egress: [{}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: waiting, namespace: shop}, spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: done, namespace: shop}, spec: {completions: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk, namespace: shop}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop, annotations: {note: kept}}, stringData: {password: correct-horse-battery, empty: ""}}
---
{apiVersion: v1, kind: Node, metadata: {name: old}}
