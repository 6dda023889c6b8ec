# Alert rules for the values of "paddock metrics". Name this file in Prometheus's rule_files.
groups:
  - name: paddock
    rules:
      - alert: PaddockMetricsStale
        expr: time() - paddock_metrics_timestamp_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not refreshed its metrics; see paddock-metrics.service"
      - alert: PaddockDaemonDown
        expr: paddock_daemon_up == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "paddockd does not answer on {{ $labels.instance }}, so every agent is refused"
      - alert: PaddockPolicyInvalid
        expr: paddock_policy_valid == 0
        labels: {severity: critical}
        annotations:
          summary: "The policy on {{ $labels.instance }} is invalid; run paddock check"
      - alert: PaddockPamUnwired
        expr: paddock_pam_wired == 0
        labels: {severity: critical}
        annotations:
          summary: "A PAM service on {{ $labels.instance }} can skip Paddock; run paddock doctor"
      - alert: PaddockRecordsSilent
        expr: paddock_metrics_timestamp_seconds - paddock_heartbeat_timestamp_seconds > 660
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no heartbeat on record"
      - alert: PaddockPolicyDrift
        expr: count(count by (digest) (paddock_policy_info)) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The hosts have different policies; run paddock audit --summary"
      - alert: PaddockUnconfined
        expr: paddock_recent{kind=~"unconfined|strays"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.account }} ran outside its sandbox on {{ $labels.instance }}"
      - alert: PaddockDenials
        expr: paddock_recent{kind=~"denials|refusals"} > 100
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.account }} has a burst of {{ $labels.kind }} on {{ $labels.instance }}"
      - alert: PaddockKilled
        expr: paddock_recent{kind="killed"} > 0
        labels: {severity: warning}
        annotations:
          summary: "Processes of {{ $labels.account }} were killed on {{ $labels.instance }}, for memory or by the rules"
      - alert: PaddockStillLearning
        expr: paddock_weakened{key="learn"} == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.account }} can still reach any host from {{ $labels.instance }}"
      - alert: PaddockFrozen
        expr: paddock_frozen == 1
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.account }} is frozen on {{ $labels.instance }}"
