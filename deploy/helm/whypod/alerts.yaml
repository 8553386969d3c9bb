# Prometheus alert rules for whypod. The chart installs them with prometheus.rules.enabled, and `rule_files` takes this
# file as it is. Every whypod process reports the same values, hence `max`.
groups:
  - name: whypod-workloads
    rules:
      - alert: WhypodWorkloadWaiting
        # The waits of a stale cluster may have ended unseen.
        expr: |
          max by (cluster, namespace, stage) (whypod_namespace_longest_wait_seconds{stage!="QUEUED"}) > 900
          unless on (cluster) max by (cluster) (whypod_cluster_stale) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A workload has waited for more than 15 minutes.
          description: >-
            A workload in {{ $labels.namespace }} of {{ $labels.cluster }} is in the stage {{ $labels.stage }}, and has
            waited for {{ $value | humanizeDuration }}. `whypod pending` says why.
      - alert: WhypodWorkloadQueued
        expr: |
          max by (cluster, namespace, stage) (whypod_namespace_longest_wait_seconds{stage="QUEUED"}) > 86400
          unless on (cluster) max by (cluster) (whypod_cluster_stale) == 1
        for: 1m
        labels: {severity: info}
        annotations:
          summary: A workload has been queued for more than a day.
          description: >-
            A workload in {{ $labels.namespace }} of {{ $labels.cluster }} has been queued for
            {{ $value | humanizeDuration }}. `whypod pending --stage queued` says why.
  - name: whypod-service
    rules:
      - alert: WhypodClusterStale
        expr: max by (cluster) (whypod_cluster_stale) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A cluster is not being collected.
          description: The history of {{ $labels.cluster }} has a growing gap. `whypod doctor` says why.
      - alert: WhypodDatabaseDown
        expr: min(whypod_database_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: whypod cannot use its database.
          description: It answers nothing and stores nothing meanwhile. Its log says why.
      - alert: WhypodRecordingBehind
        expr: max by (cluster) (whypod_recording_lag_seconds) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Waits are recorded late.
          description: The waits of {{ $labels.cluster }} are {{ $value | humanizeDuration }} behind its snapshots.
      - alert: WhypodNotificationsUndelivered
        expr: max by (destination) (whypod_outbox_age_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Notifications are not being delivered.
          description: >-
            A message to {{ $labels.destination }} has waited for {{ $value | humanizeDuration }}.
            `whypod notify-test` says why.
