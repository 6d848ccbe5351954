# With these values only the broker and the watcher run, and nothing in the
# cluster is changed. docs/reference/deploy.md has examples.

images:
  # Holds <registry>/<program> for the six services and for switchyard, the CLI.
  # No images are published, so this name leads nowhere: make images pushes yours.
  registry: registry.invalid/switchyard
  # Empty means the chart's appVersion.
  tag: ""
  # By program, as in watcher: sha256:...
  digests: {}
  pullPolicy: IfNotPresent
  # Names of existing Secrets.
  pullSecrets: []

# Every service, yours too, takes these keys, and starts from what is set here.
# Maps are merged and lists are replaced.
defaults:
  replicas: 2
  # A consumer logs what it would change, and changes nothing.
  dryRun: false
  # Flags without their dashes, as in log-level: debug. A list repeats its flag.
  flags: {}
  # Variables: a value, or a source such as {secretKeyRef: {name: avi, key: password}}.
  env: {}
  # An existing ConfigMap of further variables. A change in it restarts no pod.
  configMap: ""
  # An existing Secret, whose keys appear in /etc/switchyard/files.
  # Empty means <service>-files, if there is one.
  filesSecret: ""
  # With credentials.generate off: the Secret with the service's login.
  # Empty means <service>-nats.
  natsSecret: ""
  # More for the watcher to follow, as <plural>.<group>. It gets the role for them.
  reads: []
  # More RBAC rules for the service's own account, in every namespace.
  rules: []
  # More TCP ports that its pods may connect to.
  egressPorts: []
  # No CPU limit, since a throttled replica can lose its lease.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 256Mi}
  # Scales a consumer on backlog. It needs an adapter that serves workqueue_depth as a Pod metric.
  autoscaling:
    enabled: false
    minReplicas: 2
    # A replica beyond the number of partitions would be idle.
    maxReplicas: 8
    # For each replica.
    waitingKeys: 100
  serviceAccountAnnotations: {}
  volumes: []
  volumeMounts: []
  # The broker and the hooks start from the rest too.
  podAnnotations: {}
  podLabels: {}
  # null for runAsUser, runAsGroup and fsGroup leaves them to the cluster, as on OpenShift.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65534
    runAsGroup: 65534
    fsGroup: 65534
    seccompProfile: {type: RuntimeDefault}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  priorityClassName: ""

# It follows Namespaces, and what the services that are on read.
watcher:
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

# Writes flannel's public address on Nodes. It needs no settings.
annotator:
  enabled: false

# Keeps every resource in git. It needs flags.git-url.
# RBAC has no exceptions, so the watcher may then read Secrets too.
archiver:
  enabled: false
  # Public age keys. With any, Secrets are archived too, encrypted to them.
  ageRecipients: []
  resources:
    requests: {cpu: 100m, memory: 384Mi}
    limits: {memory: 3Gi}

# It needs flags.avi-controller, avi-username, and avi-password-file or avi-token-file.
avi-sync:
  enabled: false
  # A renewed certificate arrives at once, rather than within a minute.
  # RBAC cannot select by type, so the watcher may then read every Secret.
  followTLSSecrets: false
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

# It needs flags.etcd-endpoints, or datastore-type: kubernetes.
calico-sync:
  enabled: false
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1536Mi}

# It needs flags.gce-endpoint or docker-host. It brings the CRDs, which Helm never removes.
machine-actuator:
  enabled: false
  resources:
    limits: {memory: 512Mi}

# The stock cluster-autoscaler, for MachineSets that have its annotations.
# It also takes nodeSelector, tolerations, affinity and priorityClassName.
clusterAutoscaler:
  enabled: false
  # Take the minor version of your cluster.
  image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1
  # More arguments, as in --scale-down-unneeded-time=5m.
  args: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# Your own services, each under the name that it has in its code:
#   greeter:
#     image: registry.example.com/greeter:v1
#     reads: [configmaps]
services: {}

# The broker. It also takes the keys of defaults from podAnnotations on.
nats:
  # 1 or 3. Like storage, it is fixed at the install.
  replicas: 3
  image: nats:2.15.3-alpine
  storage:
    # Empty means the cluster's default.
    className: ""
    # Of each server, in Gi. It fills at most nine tenths.
    size: 10Gi
  # With preferred, servers share a Node if they must. With required, one stays Pending instead
  # while another Node has fewer, even if that Node is full or its volume is not there.
  spread: preferred
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 2Gi}
  # With credentials.generate off: the Secret with the servers' certificate and accounts.
  # Empty means nats-server.
  secret: ""
  external:
    # Your own NATS in place of ours, as in tls://nats.example.com:4222. Commas part several.
    url: ""
    # An existing Secret whose ca.crt vouches for it, if it keeps its own certificate.
    caSecret: ""

credentials:
  # A hook makes the broker's certificate and each login, and keeps those that exist.
  # Turn it off to bring the Secrets yourself.
  generate: true
  # Further names or addresses for the broker's certificate.
  hosts: []

# The watchers receive the API server's audit events, and so name the user behind each change.
# It needs the Secret watcher-audit: see docs/reference/authors.md.
audit:
  enabled: false
  # The address of their Service. The API server cannot resolve its name.
  clusterIP: ""

networkPolicy:
  enabled: true
  apiServerPorts: [443, 6443]
  # Metrics may be read from these, from the release's own namespace, and from
  # any with the label switchyard.dev/scrape: "true".
  scrapeNamespaces: [monitoring]

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap for the dashboard sidecar of Grafana's chart.
  dashboard: false
  # What your Prometheus selects them by.
  labels: {}
