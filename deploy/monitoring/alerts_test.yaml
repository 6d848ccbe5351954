# promtool test rules deploy/monitoring/alerts_test.yaml
# A series has one value each interval, and ends where its replica goes.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a quiet cluster with one service raises nothing, nor do dry runs that fail or are paused
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{name="watcher", instance="w1"}', values: '1x180'}
      - {series: 'leader_election_master_status{name="watcher", instance="w2"}', values: '0x180'}
      - {series: 'switchyard_watcher_published_total{instance="w1", change="upsert"}', values: '40x180'}
      - {series: 'switchyard_watcher_publish_errors_total{instance="w1"}', values: '2x180'}
      - {series: 'switchyard_broker_storage_used_bytes{instance="w1"}', values: '10x180'}
      - {series: 'switchyard_broker_storage_limit_bytes{instance="w1"}', values: '100x180'}
      - {series: 'switchyard_backlog_events{instance="w1", controller="annotator"}', values: '0x180'}
      - {series: 'switchyard_watcher_heartbeat_age_seconds{controller="annotator", instance="a1"}', values: '2x180'}
      - {series: 'switchyard_partitions{controller="annotator", instance="a1"}', values: '16x180'}
      - {series: 'switchyard_partitions{controller="annotator", instance="a2"}', values: '16x180'}
      - {series: 'switchyard_partitions_owned{controller="annotator", instance="a1"}', values: '8x180'}
      - {series: 'switchyard_partitions_owned{controller="annotator", instance="a2"}', values: '8x180'}
      - {series: 'switchyard_build_info{controller="annotator", instance="a1", version="v1"}', values: '1x180'}
      - {series: 'switchyard_build_info{controller="annotator", instance="a2", version="v1"}', values: '1x180'}
      - {series: 'switchyard_build_info{controller="greeter", instance="g1", version="v7"}', values: '1x180'}
      - {series: 'switchyard_build_info{controller="annotator_dry-run", instance="d1", version="v2"}', values: '1x180'}
      - {series: 'switchyard_ready{controller="annotator_dry-run", instance="d1"}', values: '0x180'}
      - {series: 'switchyard_watcher_heartbeat_age_seconds{controller="annotator_dry-run", instance="d1"}', values: '900x180'}
      - {series: 'switchyard_partitions{controller="annotator_dry-run", instance="d1"}', values: '16x180'}
      - {series: 'switchyard_partitions_owned{controller="annotator_dry-run", instance="d1"}', values: '0x180'}
      - {series: 'switchyard_oldest_pending_seconds{controller="annotator_dry-run", instance="d1"}', values: '900x180'}
      - {series: 'switchyard_stuck_keys{controller="annotator_dry-run", instance="d1"}', values: '3x180'}
      - {series: 'workqueue_depth{controller="annotator_dry-run", instance="d1"}', values: '9x180'}
      - {series: 'switchyard_sweep_held_deletes{controller="annotator_dry-run", instance="d1"}', values: '9x180'}
      - {series: 'switchyard_sweep_errors_total{controller="annotator_dry-run", instance="d1"}', values: '0+1x180'}
      - {series: 'switchyard_paused{controller="annotator_dry-run", instance="d1"}', values: '0x180'}
      - {series: 'switchyard_paused{controller="archiver_dry-run", instance="d2"}', values: '1x180'}
      - {series: 'switchyard_annotator_flanneld_restarts_pending{instance="d1"}', values: '4x180'}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[3h])', eval_time: 3h, exp_samples: []}

  - name: a standby takes over, and then goes too
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{name="watcher", instance="w1"}', values: '1x4 stale'}
      - {series: 'leader_election_master_status{name="watcher", instance="w2"}', values: '0x5 1x9 stale'}
      - {series: 'leader_election_master_status{name="kube-scheduler", instance="other"}', values: '1x30'}
    alert_rule_test:
      - {alertname: SwitchyardWatcherDown, eval_time: 7m}
      - {alertname: SwitchyardWatcherDown, eval_time: 17m}
      - alertname: SwitchyardWatcherDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No watcher is active, so no change in the cluster reaches any service.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardwatcherdown

  - name: every watcher stands by
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{name="watcher", instance="w1"}', values: '0x9'}
      - {series: 'leader_election_master_status{name="watcher", instance="w2"}', values: '0x9'}
    alert_rule_test:
      - alertname: SwitchyardWatcherDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No watcher is active, so no change in the cluster reaches any service.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardwatcherdown

  - name: the heartbeat stops
    interval: 1m
    input_series:
      - {series: 'switchyard_watcher_heartbeat_age_seconds{controller="annotator", instance="a1"}', values: '2x9 60+60x9'}
      - {series: 'switchyard_watcher_heartbeat_age_seconds{controller="annotator", instance="a2"}', values: '60+60x19'}
    alert_rule_test:
      - {alertname: SwitchyardWatcherStale, eval_time: 11m}
      - alertname: SwitchyardWatcherStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, controller: annotator}
            exp_annotations:
              summary: annotator hears no heartbeat from the watcher.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardwatcherstale

  - name: there never was a heartbeat
    interval: 1m
    input_series:
      - {series: 'switchyard_watcher_heartbeat_age_seconds{controller="annotator", instance="a1"}', values: '+Inf +Inf +Inf'}
    alert_rule_test:
      - alertname: SwitchyardWatcherStale
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, controller: annotator}
            exp_annotations:
              summary: annotator hears no heartbeat from the watcher.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardwatcherstale

  - name: publishes fail once, and later for good
    interval: 1m
    input_series:
      - {series: 'switchyard_watcher_publish_errors_total{instance="w1"}', values: '0x4 9x14 10+5x9'}
      - {series: 'switchyard_watcher_publish_errors_total{instance="w2"}', values: '0x29'}
    alert_rule_test:
      - {alertname: SwitchyardPublishesFailing, eval_time: 10m}
      - {alertname: SwitchyardPublishesFailing, eval_time: 24m}
      - alertname: SwitchyardPublishesFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The broker keeps refusing the watcher's events.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardpublishesfailing

  - name: one resource is forbidden and one lists slowly
    interval: 1m
    input_series:
      - {series: 'switchyard_watcher_resource_synced{instance="w1", resource="pods"}', values: '0x20'}
      - {series: 'switchyard_watcher_resource_synced{instance="w1", resource="nodes"}', values: '0x9 1x10'}
    alert_rule_test:
      - {alertname: SwitchyardResourceNotSynced, eval_time: 14m}
      - alertname: SwitchyardResourceNotSynced
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, resource: pods}
            exp_annotations:
              summary: The watcher cannot follow pods.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardresourcenotsynced

  - name: an object is too large
    interval: 1m
    input_series:
      - {series: 'switchyard_watcher_oversized_total{instance="w1"}', values: '0x4 1x70'}
    alert_rule_test:
      - {alertname: SwitchyardObjectTooLarge, eval_time: 4m}
      - alertname: SwitchyardObjectTooLarge
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An object is too large for the broker, and no service sees it.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardobjecttoolarge
      - {alertname: SwitchyardObjectTooLarge, eval_time: 70m}

  - name: an object was too large before the first scrape
    interval: 1m
    input_series:
      - {series: 'switchyard_watcher_oversized_total{instance="w1"}', values: '1x70'}
    alert_rule_test:
      - alertname: SwitchyardObjectTooLarge
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An object is too large for the broker, and no service sees it.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardobjecttoolarge
      - {alertname: SwitchyardObjectTooLarge, eval_time: 70m}

  - name: storage fills, as both watchers report
    interval: 1m
    input_series:
      - {series: 'switchyard_broker_storage_used_bytes{instance="w1"}', values: '70x19 80x19 95x39'}
      - {series: 'switchyard_broker_storage_limit_bytes{instance="w1"}', values: '100x79'}
      - {series: 'switchyard_broker_storage_used_bytes{instance="w2"}', values: '70x19 80x19 95x39'}
      - {series: 'switchyard_broker_storage_limit_bytes{instance="w2"}', values: '100x79'}
    alert_rule_test:
      - {alertname: SwitchyardStorageFilling, eval_time: 34m}
      - alertname: SwitchyardStorageFilling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The broker's storage is 80% full.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardstoragefilling
      - {alertname: SwitchyardStorageAlmostFull, eval_time: 41m}
      - alertname: SwitchyardStorageAlmostFull
        eval_time: 42m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The broker's storage is 95% full. At the limit, all work stops.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardstoragealmostfull
      - {alertname: SwitchyardStorageLimitUnknown, eval_time: 70m}

  - name: no limit is known
    interval: 5m
    input_series:
      - {series: 'switchyard_broker_storage_used_bytes{instance="w1"}', values: '1e12x12'}
      - {series: 'switchyard_broker_storage_limit_bytes{instance="w1"}', values: '+Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf +Inf'}
    alert_rule_test:
      - {alertname: SwitchyardStorageFilling, eval_time: 60m}
      - {alertname: SwitchyardStorageAlmostFull, eval_time: 60m}
      - alertname: SwitchyardStorageLimitUnknown
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: The broker's storage limit is not known, so nothing warns of a full disk.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardstoragelimitunknown

  - name: the replicas go one by one, a dry run stays, and at last the cursors are removed
    interval: 1m
    input_series:
      - {series: 'switchyard_backlog_events{instance="w1", controller="annotator"}', values: '7x1500 stale'}
      - {series: 'switchyard_backlog_events{instance="w2", controller="annotator"}', values: '7x1500 stale'}
      - {series: 'switchyard_partitions{controller="annotator", instance="a1"}', values: '16x4 stale'}
      - {series: 'switchyard_partitions{controller="annotator", instance="a2"}', values: '16x14 stale'}
      - {series: 'switchyard_partitions{controller="annotator_dry-run", instance="d1"}', values: '16x1510'}
    alert_rule_test:
      - {alertname: SwitchyardServiceDown, eval_time: 19m}
      - alertname: SwitchyardServiceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, controller: annotator}
            exp_annotations:
              summary: "annotator has no replica. Events waiting: 7."
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardservicedown
      - alertname: SwitchyardServiceDown
        eval_time: 24h
        exp_alerts:
          - exp_labels: {severity: critical, controller: annotator}
            exp_annotations:
              summary: "annotator has no replica. Events waiting: 7."
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardservicedown
      - {alertname: SwitchyardServiceDown, eval_time: 1505m}

  - name: a handover is brief, and a dry run covers no partition
    interval: 1m
    input_series:
      - {series: 'switchyard_partitions{controller="annotator", instance="a1"}', values: '16x30'}
      - {series: 'switchyard_partitions{controller="annotator", instance="a2"}', values: '16x30'}
      - {series: 'switchyard_partitions_owned{controller="annotator", instance="a1"}', values: '8x4 4 8x24'}
      - {series: 'switchyard_partitions_owned{controller="annotator", instance="a2"}', values: '8x14 7x15'}
      - {series: 'switchyard_partitions{controller="annotator_dry-run", instance="d1"}', values: '16x30'}
      - {series: 'switchyard_partitions_owned{controller="annotator_dry-run", instance="d1"}', values: '16x30'}
    alert_rule_test:
      - {alertname: SwitchyardPartitionUnowned, eval_time: 10m}
      - {alertname: SwitchyardPartitionUnowned, eval_time: 19m}
      - alertname: SwitchyardPartitionUnowned
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, controller: annotator}
            exp_annotations:
              summary: annotator works on only 15 of its partitions.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardpartitionunowned

  - name: a service never reaches the broker
    interval: 1m
    input_series:
      - {series: 'switchyard_partitions{controller="annotator", instance="a1"}', values: '0x9'}
      - {series: 'switchyard_partitions_owned{controller="annotator", instance="a1"}', values: '0x9'}
    alert_rule_test:
      - alertname: SwitchyardPartitionUnowned
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, controller: annotator}
            exp_annotations:
              summary: annotator works on only 0 of its partitions.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardpartitionunowned

  - name: work hangs on one replica while another has a stuck key
    interval: 1m
    input_series:
      - {series: 'switchyard_oldest_pending_seconds{controller="avi-sync", instance="v1"}', values: '0+60x30'}
      - {series: 'switchyard_stuck_keys{controller="avi-sync", instance="v1"}', values: '0x30'}
      - {series: 'workqueue_depth{controller="avi-sync", instance="v1"}', values: '0x30'}
      - {series: 'switchyard_oldest_pending_seconds{controller="avi-sync", instance="v2"}', values: '9000+60x30'}
      - {series: 'switchyard_stuck_keys{controller="avi-sync", instance="v2"}', values: '1x30'}
      - {series: 'workqueue_depth{controller="avi-sync", instance="v2"}', values: '0x30'}
    alert_rule_test:
      - {alertname: SwitchyardBacklogOld, eval_time: 15m}
      - alertname: SwitchyardBacklogOld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, controller: avi-sync}
            exp_annotations:
              summary: avi-sync has work that is 16m 0s old.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardbacklogold

  - name: a stuck key warns, and pages only once the queue no longer empties
    interval: 1m
    input_series:
      - {series: 'switchyard_oldest_pending_seconds{controller="avi-sync", instance="v1"}', values: '3600x60'}
      - {series: 'switchyard_stuck_keys{controller="avi-sync", instance="v1"}', values: '1x60'}
      - {series: 'workqueue_depth{controller="avi-sync", instance="v1"}', values: '0x9 3 0x18 50x30'}
      - {series: 'switchyard_oldest_pending_seconds{controller="avi-sync", instance="v2"}', values: '0x60'}
      - {series: 'switchyard_stuck_keys{controller="avi-sync", instance="v2"}', values: '2x60'}
      - {series: 'workqueue_depth{controller="avi-sync", instance="v2"}', values: '0x60'}
    alert_rule_test:
      - {alertname: SwitchyardKeyStuck, eval_time: 14m}
      - alertname: SwitchyardKeyStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, controller: avi-sync}
            exp_annotations:
              summary: "avi-sync has keys that keep failing: 3."
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardkeystuck
      - {alertname: SwitchyardBacklogOld, eval_time: 29m}
      - alertname: SwitchyardBacklogOld
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, controller: avi-sync}
            exp_annotations:
              summary: avi-sync has work that is 1h 0m 0s old.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardbacklogold

  - name: a replay makes old work for a moment
    interval: 1m
    input_series:
      - {series: 'switchyard_oldest_pending_seconds{controller="annotator", instance="a1"}', values: '0x4 86400x2 0x9'}
      - {series: 'switchyard_stuck_keys{controller="annotator", instance="a1"}', values: '0x17'}
      - {series: 'workqueue_depth{controller="annotator", instance="a1"}', values: '0x4 900x2 0x9'}
    alert_rule_test:
      - {alertname: SwitchyardBacklogOld, eval_time: 7m}
      - {alertname: SwitchyardBacklogOld, eval_time: 10m}

  - name: a pause silences only its own service, until it is forgotten
    interval: 1m
    input_series:
      - {series: 'switchyard_oldest_pending_seconds{controller="avi-sync", instance="v1"}', values: '3600x130'}
      - {series: 'switchyard_stuck_keys{controller="avi-sync", instance="v1"}', values: '1x130'}
      - {series: 'workqueue_depth{controller="avi-sync", instance="v1"}', values: '50x130'}
      - {series: 'switchyard_paused{controller="avi-sync", instance="v1"}', values: '1x130'}
      - {series: 'switchyard_partitions{controller="avi-sync", instance="v1"}', values: '16x130'}
      - {series: 'switchyard_partitions_owned{controller="avi-sync", instance="v1"}', values: '0x130'}
      - {series: 'switchyard_sweep_errors_total{controller="avi-sync", instance="v1"}', values: '0+1x130'}
      - {series: 'switchyard_oldest_pending_seconds{controller="archiver", instance="r1"}', values: '3600x130'}
      - {series: 'switchyard_stuck_keys{controller="archiver", instance="r1"}', values: '0x130'}
      - {series: 'workqueue_depth{controller="archiver", instance="r1"}', values: '0x130'}
      - {series: 'switchyard_paused{controller="archiver", instance="r1"}', values: '0x130'}
    alert_rule_test:
      - alertname: SwitchyardBacklogOld
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, controller: archiver}
            exp_annotations:
              summary: archiver has work that is 1h 0m 0s old.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardbacklogold
      - {alertname: SwitchyardKeyStuck, eval_time: 60m}
      - {alertname: SwitchyardPartitionUnowned, eval_time: 60m}
      - {alertname: SwitchyardSweepFailing, eval_time: 60m}
      - {alertname: SwitchyardPausedTooLong, eval_time: 119m}
      - alertname: SwitchyardPausedTooLong
        eval_time: 120m
        exp_alerts:
          - exp_labels: {severity: warning, controller: avi-sync}
            exp_annotations:
              summary: avi-sync has been paused for over two hours.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardpausedtoolong

  - name: two replicas hold the same deletes
    interval: 1m
    input_series:
      - {series: 'switchyard_sweep_held_deletes{controller="archiver", instance="r1"}', values: '0x9 40x9'}
      - {series: 'switchyard_sweep_held_deletes{controller="archiver", instance="r2"}', values: '0x9 40x9'}
    alert_rule_test:
      - {alertname: SwitchyardDeletesHeld, eval_time: 14m}
      - alertname: SwitchyardDeletesHeld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, controller: archiver}
            exp_annotations:
              summary: archiver holds 40 deletes as implausible.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyarddeletesheld

  - name: the active watcher holds deletes
    interval: 1m
    input_series:
      - {series: 'switchyard_watcher_held_deletes{instance="w1"}', values: '16x9'}
      - {series: 'switchyard_watcher_held_deletes{instance="w2"}', values: '0x9'}
    alert_rule_test:
      - alertname: SwitchyardDeletesHeld
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, controller: watcher}
            exp_annotations:
              summary: watcher holds 16 deletes as implausible.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyarddeletesheld

  - name: one service's sweeps keep failing and another's failed once
    interval: 1m
    input_series:
      - {series: 'switchyard_sweep_errors_total{controller="archiver", instance="r1"}', values: '0+1x40'}
      - {series: 'switchyard_sweep_errors_total{controller="avi-sync", instance="v1"}', values: '0 1x39'}
    alert_rule_test:
      - {alertname: SwitchyardSweepFailing, eval_time: 30m}
      - alertname: SwitchyardSweepFailing
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, controller: archiver}
            exp_annotations:
              summary: archiver cannot sweep its target, so drift and orphans stay.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardsweepfailing

  - name: flanneld needs a restart on the Nodes of two replicas
    interval: 1m
    input_series:
      - {series: 'switchyard_annotator_flanneld_restarts_pending{instance="a1"}', values: '1x40'}
      - {series: 'switchyard_annotator_flanneld_restarts_pending{instance="a2"}', values: '2x40'}
      - {series: 'switchyard_annotator_flanneld_restarts_pending{instance="d1"}', values: '3x40'}
      - {series: 'switchyard_partitions{controller="annotator", instance="a1"}', values: '16x40'}
      - {series: 'switchyard_partitions{controller="annotator", instance="a2"}', values: '16x40'}
      - {series: 'switchyard_partitions{controller="annotator_dry-run", instance="d1"}', values: '16x40'}
    alert_rule_test:
      - {alertname: SwitchyardFlanneldRestartPending, eval_time: 29m}
      - alertname: SwitchyardFlanneldRestartPending
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Nodes whose flanneld advertises an old address: 3."
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardflanneldrestartpending

  - name: one replica reports the orphaned VMs
    interval: 1m
    input_series:
      - {series: 'switchyard_machine_orphans{instance="m1"}', values: '2x70'}
      - {series: 'switchyard_machine_orphans{instance="m2"}', values: '0x70'}
      - {series: 'switchyard_machine_orphans{instance="d1"}', values: '5x70'}
      - {series: 'switchyard_partitions{controller="machine-actuator", instance="m1"}', values: '16x70'}
      - {series: 'switchyard_partitions{controller="machine-actuator", instance="m2"}', values: '16x70'}
      - {series: 'switchyard_partitions{controller="machine-actuator_dry-run", instance="d1"}', values: '16x70'}
    alert_rule_test:
      - {alertname: SwitchyardMachineOrphans, eval_time: 59m}
      - alertname: SwitchyardMachineOrphans
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "VMs that belong to no Machine: 2."
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardmachineorphans

  - name: an aggregated API is down
    interval: 1m
    input_series:
      - {series: 'switchyard_watcher_discovery_problems{instance="w1"}', values: '1x20'}
      - {series: 'switchyard_watcher_discovery_problems{instance="w2"}', values: '0x20'}
    alert_rule_test:
      - {alertname: SwitchyardDiscoveryIncomplete, eval_time: 14m}
      - alertname: SwitchyardDiscoveryIncomplete
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The watcher cannot find all resources that it should follow.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyarddiscoveryincomplete

  - name: one replica cannot reach its target
    interval: 1m
    input_series:
      - {series: 'switchyard_ready{controller="calico-sync", instance="c1"}', values: '1x4 0x20'}
      - {series: 'switchyard_ready{controller="calico-sync", instance="c2"}', values: '1x25'}
    alert_rule_test:
      - {alertname: SwitchyardReplicaNotReady, eval_time: 14m}
      - alertname: SwitchyardReplicaNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, controller: calico-sync}
            exp_annotations:
              summary: "calico-sync has replicas that are not ready: 1."
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardreplicanotready

  - name: a rollout stalls
    interval: 1m
    input_series:
      - {series: 'switchyard_build_info{controller="watcher", instance="w1", version="v2"}', values: '1x70'}
      - {series: 'switchyard_build_info{controller="archiver", instance="a1", version="v1"}', values: '1x70'}
    alert_rule_test:
      - {alertname: SwitchyardMixedVersions, eval_time: 59m}
      - alertname: SwitchyardMixedVersions
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An upgrade has not reached every replica.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardmixedversions

  - name: a watcher of the first release is left
    interval: 1m
    input_series:
      - {series: 'switchyard_watcher_objects{instance="w1"}', values: '0x70'}
      - {series: 'switchyard_build_info{controller="archiver", instance="a1", version="v2"}', values: '1x70'}
    alert_rule_test:
      - {alertname: SwitchyardMixedVersions, eval_time: 59m}
      - alertname: SwitchyardMixedVersions
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An upgrade has not reached every replica.
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardmixedversions

  - name: two replicas fail to archive objects
    interval: 1m
    input_series:
      - {series: 'switchyard_archiver_failed_omissions{instance="a1"}', values: '1x40'}
      - {series: 'switchyard_archiver_failed_omissions{instance="a2"}', values: '2x40'}
      - {series: 'switchyard_archiver_failed_omissions{instance="d1"}', values: '9x40'}
      - {series: 'switchyard_partitions{controller="archiver", instance="a1"}', values: '16x40'}
      - {series: 'switchyard_partitions{controller="archiver", instance="a2"}', values: '16x40'}
    alert_rule_test:
      - {alertname: SwitchyardArchiveIncomplete, eval_time: 29m}
      - alertname: SwitchyardArchiveIncomplete
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Resources and objects that the archive lacks, though nobody chose that: 3."
              runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardarchiveincomplete
