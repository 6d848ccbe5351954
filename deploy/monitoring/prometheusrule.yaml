# Generated from alerts.yaml by make generate. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: switchyard
spec:
  groups:
    - name: switchyard-watcher
      rules:
        - alert: SwitchyardWatcherDown
          expr: absent(leader_election_master_status{name="watcher"} == 1)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No watcher is active, so no change in the cluster reaches any service.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardwatcherdown
        - alert: SwitchyardWatcherStale
          expr: min by (controller) (switchyard_watcher_heartbeat_age_seconds{controller!~".+_dry-run"}) > 30
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.controller }} hears no heartbeat from the watcher."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardwatcherstale
        - alert: SwitchyardPublishesFailing
          expr: sum(increase(switchyard_watcher_publish_errors_total[3m])) > 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: The broker keeps refusing the watcher's events.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardpublishesfailing
        - alert: SwitchyardResourceNotSynced
          expr: max by (resource) (switchyard_watcher_resource_synced) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The watcher cannot follow {{ $labels.resource }}.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardresourcenotsynced
        - alert: SwitchyardDiscoveryIncomplete
          expr: max(switchyard_watcher_discovery_problems) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The watcher cannot find all resources that it should follow.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyarddiscoveryincomplete
        - alert: SwitchyardObjectTooLarge
          expr: |
            sum(
              increase(switchyard_watcher_oversized_total[1h]) > 0
              or (switchyard_watcher_oversized_total > 0 unless switchyard_watcher_oversized_total offset 1h)
            )
          labels:
            severity: warning
          annotations:
            summary: An object is too large for the broker, and no service sees it.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardobjecttoolarge
        - alert: SwitchyardStorageFilling
          expr: max(switchyard_broker_storage_used_bytes / switchyard_broker_storage_limit_bytes) > 0.75
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The broker's storage is {{ $value | humanizePercentage }} full.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardstoragefilling
        - alert: SwitchyardStorageAlmostFull
          expr: max(switchyard_broker_storage_used_bytes / switchyard_broker_storage_limit_bytes) > 0.9
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: The broker's storage is {{ $value | humanizePercentage }} full. At the limit, all work stops.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardstoragealmostfull
        - alert: SwitchyardStorageLimitUnknown
          expr: min(switchyard_broker_storage_limit_bytes) == +Inf
          for: 1h
          labels:
            severity: info
          annotations:
            summary: The broker's storage limit is not known, so nothing warns of a full disk.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardstoragelimitunknown
    - name: switchyard-services
      rules:
        - alert: SwitchyardServiceDown
          expr: |
            max by (controller) (switchyard_backlog_events)
            unless on (controller) switchyard_partitions
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.controller }} has no replica. Events waiting: {{ $value }}."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardservicedown
        - alert: SwitchyardPartitionUnowned
          expr: |
            sum by (controller) (switchyard_partitions_owned{controller!~".+_dry-run"})
              < clamp_min(max by (controller) (switchyard_partitions), 1)
            unless on (controller) switchyard_paused == 1
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.controller }} works on only {{ $value }} of its partitions."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardpartitionunowned
        - alert: SwitchyardReplicaNotReady
          expr: count by (controller) (switchyard_ready{controller!~".+_dry-run"} == 0)
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.controller }} has replicas that are not ready: {{ $value }}."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardreplicanotready
        - alert: SwitchyardMixedVersions
          expr: |
            count(count by (version) (switchyard_build_info{controller=~"watcher|annotator|archiver|avi-sync|calico-sync|machine-actuator"})) > 1
            or count(switchyard_partitions{controller=~"annotator|archiver|avi-sync|calico-sync|machine-actuator"} unless on (instance) switchyard_build_info)
            or count(switchyard_watcher_objects unless on (instance) switchyard_build_info)
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: An upgrade has not reached every replica.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardmixedversions
        - alert: SwitchyardBacklogOld
          expr: |
            max by (controller) (
              switchyard_oldest_pending_seconds{controller!~".+_dry-run"} > 600
              and on (controller, instance) (switchyard_stuck_keys == 0 or min_over_time(workqueue_depth[10m]) > 0)
            )
            unless on (controller) switchyard_paused == 1
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.controller }} has work that is {{ $value | humanizeDuration }} old."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardbacklogold
        - alert: SwitchyardKeyStuck
          expr: |
            sum by (controller) (switchyard_stuck_keys{controller!~".+_dry-run"}) > 0
            unless on (controller) switchyard_paused == 1
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.controller }} has keys that keep failing: {{ $value }}."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardkeystuck
        - alert: SwitchyardDeletesHeld
          expr: |
            max by (controller) (switchyard_sweep_held_deletes{controller!~".+_dry-run"}) > 0
            or label_replace(max(switchyard_watcher_held_deletes), "controller", "watcher", "", "") > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.controller }} holds {{ $value }} deletes as implausible."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyarddeletesheld
        - alert: SwitchyardSweepFailing
          expr: |
            sum by (controller) (increase(switchyard_sweep_errors_total{controller!~".+_dry-run"}[10m])) > 0
            unless on (controller) switchyard_paused == 1
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.controller }} cannot sweep its target, so drift and orphans stay."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardsweepfailing
        - alert: SwitchyardPausedTooLong
          expr: max by (controller) (switchyard_paused{controller!~".+_dry-run"}) == 1
          for: 2h
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.controller }} has been paused for over two hours."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardpausedtoolong
        - alert: SwitchyardFlanneldRestartPending
          expr: sum(switchyard_annotator_flanneld_restarts_pending and on (instance) switchyard_partitions{controller="annotator"}) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: "Nodes whose flanneld advertises an old address: {{ $value }}."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardflanneldrestartpending
        - alert: SwitchyardMachineOrphans
          expr: max(switchyard_machine_orphans and on (instance) switchyard_partitions{controller="machine-actuator"}) > 0
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: "VMs that belong to no Machine: {{ $value }}."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardmachineorphans
        - alert: SwitchyardArchiveIncomplete
          expr: sum(switchyard_archiver_failed_omissions and on (instance) switchyard_partitions{controller="archiver"}) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: "Resources and objects that the archive lacks, though nobody chose that: {{ $value }}."
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/monitoring.md#switchyardarchiveincomplete
