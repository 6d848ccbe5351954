# For the Prometheus Operator and kube-state-metrics.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: archiver-verify
  namespace: switchyard
  labels:
    app.kubernetes.io/part-of: switchyard
spec:
  groups:
    - name: switchyard-archiver-verify
      rules:
        # The last success also tells of a run that hangs, and of a CronJob that is suspended or gone.
        - alert: SwitchyardArchiveNotVerified
          expr: |
            time() - (
              max(kube_cronjob_status_last_successful_time{namespace="switchyard", cronjob="archiver-verify"})
              or max(kube_cronjob_created{namespace="switchyard", cronjob="archiver-verify"})
              or vector(0)
            ) > 90 * 60
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: The archive has not passed its hourly check, so it may be out of date or damaged.
            runbook_url: https://github.com/switchyard-k8s/switchyard/blob/main/docs/reference/history.md#in-a-cronjob
