# Sample Nodes for the sandbox. No kubelet stands behind them, and their
# addresses come from the ranges reserved for documentation (RFC 5737, RFC 3849).
---
apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels:
    kubernetes.io/hostname: worker-1
status:
  addresses:
    - {type: InternalIP, address: 192.0.2.1}
    - {type: ExternalIP, address: 203.0.113.1}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-2
  labels:
    kubernetes.io/hostname: worker-2
status:
  addresses:
    - {type: InternalIP, address: 192.0.2.2}
    - {type: ExternalIP, address: 203.0.113.2}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-3
  labels:
    kubernetes.io/hostname: worker-3
status:
  addresses:
    - {type: InternalIP, address: 192.0.2.3}
    - {type: ExternalIP, address: 203.0.113.3}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-4
  labels:
    kubernetes.io/hostname: worker-4
status:
  addresses:
    - {type: InternalIP, address: 192.0.2.4}
    - {type: ExternalIP, address: 203.0.113.4}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-5
  labels:
    kubernetes.io/hostname: worker-5
status:
  addresses:
    - {type: InternalIP, address: 192.0.2.5}
    - {type: ExternalIP, address: 203.0.113.5}
    - {type: ExternalIP, address: "2001:db8::5"}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-6
  labels:
    kubernetes.io/hostname: worker-6
status:
  addresses:
    - {type: InternalIP, address: 192.0.2.6}
    - {type: ExternalIP, address: 203.0.113.6}
    - {type: ExternalIP, address: "2001:db8::6"}
