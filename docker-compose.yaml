# Switchyard on one machine, against a cluster of its own. See docs/reference/compose.md.

x-images: &images
  GO_IMAGE: ${GO_IMAGE:-golang:1.26}
  BASE_IMAGE: ${BASE_IMAGE:-alpine:3.22}
  GIT_BASE_IMAGE: ${GIT_BASE_IMAGE:-alpine:3.22}

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# These run once, as root, to hand files to the other containers and to you.
x-job: &job
  <<: *confined
  build: {context: ., target: switchyard, args: *images}
  user: root
  cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
  network_mode: none

# Docker gives every container the proxy of ~/.docker/config.json, which cannot
# reach these names. BusyBox's wget ignores this list, so health checks have -Y off.
x-no-proxy: &no-proxy
  NO_PROXY: &direct sandbox,nats,prometheus,${NO_PROXY:-}
  no_proxy: *direct

x-health: &health
  interval: 2s
  timeout: 5s
  retries: 3
  start_period: 2m

x-service: &service
  <<: *confined
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    nats: {condition: service_healthy}
    kubeconfig: {condition: service_completed_successfully}
  healthcheck:
    <<: *health
    test: [CMD, wget, -Y, "off", -qO, /dev/null, "http://127.0.0.1:8080/readyz"]

x-environment: &environment
  <<: *no-proxy
  NATS_URL: tls://nats:4222
  NATS_CA: /credentials/ca.crt
  NATS_PASSWORD_FILE: /credentials/password
  KUBECONFIG: /cluster/kubeconfig
  SWITCHYARD_LOG_FORMAT: console

services:
  setup:
    <<: *job
    entrypoint: [sh, /compose/setup.sh]
    volumes:
      - ./deploy/compose:/compose:ro
      - ${SWITCHYARD_OUT:-./.compose}:/out
      - credentials:/keep
      - nats-credentials:/credentials/nats-server
      - watcher-credentials:/credentials/watcher
      - annotator-credentials:/credentials/annotator
      - calico-sync-credentials:/credentials/calico-sync
      - avi-sync-credentials:/credentials/avi-sync
      - archiver-credentials:/credentials/archiver
      - machine-actuator-credentials:/credentials/machine-actuator
      - nats:/volumes/nats
      - sandbox:/volumes/sandbox
      - sandbox-share:/volumes/sandbox-share
      - archive:/volumes/archive

  nats:
    <<: *confined
    image: ${NATS_IMAGE:-nats:2.15.3-alpine}
    entrypoint: [nats-server, --config, /etc/nats/nats.conf]
    user: "65534:65534"
    restart: unless-stopped
    ports: ["127.0.0.1:${NATS_PORT:-4222}:4222"]
    volumes:
      - nats-credentials:/etc/nats:ro
      - nats:/data
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, wget, -Y, "off", -qO, /dev/null, "http://127.0.0.1:8222/healthz"]

  sandbox:
    <<: *confined
    build: {context: ., target: sandbox, args: *images}
    command: [serve, --dir=/data, --share=/share, --host=sandbox]
    environment: *no-proxy
    init: true
    restart: unless-stopped
    ports: ["127.0.0.1:${KUBERNETES_PORT:-6443}:6443"]
    volumes:
      - sandbox:/data
      - sandbox-share:/share
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, wget, -Y, "off", -qO, /dev/null, "http://sandbox:8080/"]

  kubeconfig:
    <<: *job
    entrypoint: [sh, /compose/kubeconfig.sh]
    environment:
      KUBERNETES_PORT: ${KUBERNETES_PORT:-6443}
    volumes:
      - ./deploy/compose:/compose:ro
      - ${SWITCHYARD_OUT:-./.compose}:/out
      - sandbox-share:/sandbox:ro
      - cluster:/cluster
    depends_on:
      sandbox: {condition: service_healthy}

  watcher:
    <<: *service
    build: {context: ., target: watcher, args: *images}
    environment:
      <<: *environment
      NATS_USER: watcher
      SWITCHYARD_RESOURCES: "*,secrets"
      SWITCHYARD_PARTITIONS: ${SWITCHYARD_PARTITIONS:-16}
      SWITCHYARD_BROKER_STORAGE: 2Gi
      SWITCHYARD_SECRET_TYPE: kubernetes.io/tls
    volumes:
      - watcher-credentials:/credentials:ro
      - cluster:/cluster:ro

  annotator:
    <<: *service
    build: {context: ., target: annotator, args: *images}
    environment:
      <<: *environment
      NATS_USER: annotator
    volumes:
      - annotator-credentials:/credentials:ro
      - cluster:/cluster:ro

  calico-sync:
    <<: *service
    build: {context: ., target: calico-sync, args: *images}
    environment:
      <<: *environment
      NATS_USER: calico-sync
      ETCD_ENDPOINTS: http://sandbox:2379
      # No calico-node runs here to create them.
      SWITCHYARD_CREATE_NODES: "true"
    volumes:
      - calico-sync-credentials:/credentials:ro
      - cluster:/cluster:ro

  avi-sync:
    <<: *service
    build: {context: ., target: avi-sync, args: *images}
    environment:
      <<: *environment
      NATS_USER: avi-sync
      SWITCHYARD_AVI_CONTROLLER: sandbox:8443
      SWITCHYARD_AVI_USERNAME: admin
      SWITCHYARD_AVI_PASSWORD_FILE: /sandbox/avi-password
      SWITCHYARD_AVI_CA_FILE: /sandbox/ca.crt
      SWITCHYARD_CLUSTER_NAME: sandbox
      SWITCHYARD_VIP_NETWORKS: '[{"networkName": "vip-network"}]'
      # The simulator forgets its objects when it restarts.
      SWITCHYARD_SWEEP_PERIOD: 30s
    volumes:
      - avi-sync-credentials:/credentials:ro
      - cluster:/cluster:ro
      - sandbox-share:/sandbox:ro

  archiver:
    <<: *service
    build: {context: ., target: archiver, args: *images}
    environment:
      <<: *environment
      NATS_USER: archiver
      KUBECONFIG: ""
      SWITCHYARD_GIT_URL: /archive/cluster.git
      SWITCHYARD_LOCAL_DIR: /tmp/archive
      SWITCHYARD_COMMIT_INTERVAL: 1s
    volumes:
      - archiver-credentials:/credentials:ro
      - archive:/archive

  machine-actuator:
    <<: *service
    build: {context: ., target: machine-actuator, args: *images}
    environment:
      <<: *environment
      NATS_USER: machine-actuator
      SWITCHYARD_GCE_ENDPOINT: https://sandbox:9443/compute/v1/
      SWITCHYARD_GCE_AUTH: key-file
      SWITCHYARD_GCE_KEY_FILE: /sandbox/gce-key.json
      SSL_CERT_FILE: /sandbox/ca.crt
    volumes:
      - machine-actuator-credentials:/credentials:ro
      - cluster:/cluster:ro
      - sandbox-share:/sandbox:ro

  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    restart: unless-stopped
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/compose/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./deploy/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *health
      test: [CMD, wget, -Y, "off", -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *confined
    profiles: [monitoring]
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    restart: unless-stopped
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      <<: *no-proxy
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
      # It has no business on the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ./deploy/compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/switchyard.yaml:ro
      - ./deploy/monitoring/dashboard.json:/etc/grafana/dashboard.json:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *health
      test: [CMD, wget, -Y, "off", -qO, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  # Only setup mounts this one, which has the authority's key. Each other container gets its own share.
  credentials:
  nats-credentials:
  watcher-credentials:
  annotator-credentials:
  calico-sync-credentials:
  avi-sync-credentials:
  archiver-credentials:
  machine-actuator-credentials:
  cluster:
  nats:
  sandbox:
  sandbox-share:
  archive:
  prometheus:
  grafana:
