# Prometheus alert rules for Rondo. They take the processes of one namespace for one installation.
groups:
  - name: rondo
    rules:
      - alert: RondoNoActiveWatcher
        expr: max by (namespace) (rondo_leader) == 0 or absent(rondo_leader)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No watcher is active, so nothing is synthesized, applied or repaired.
      - alert: RondoNatsUnreachable
        expr: min by (namespace, stage) (rondo_nats_connected) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A {{ $labels.stage }} has no NATS server.
      - alert: RondoStageNotWorking
        expr: |
          max by (namespace, stage) (rondo_backlog_messages) > 0
          unless sum by (namespace, stage) (increase(rondo_messages_total{outcome=~"done|failed|dead"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.stage }} has a backlog and finishes none of it.
      - alert: RondoStageBehind
        expr: |
          histogram_quantile(0.5, sum by (namespace, stage, le) (rate(rondo_message_wait_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most work waits over a minute for the {{ $labels.stage }}, which may need more replicas.
      - alert: RondoStageRetrying
        expr: |
          sum by (namespace, stage) (rate(rondo_messages_total{outcome="retried"}[10m]))
          / sum by (namespace, stage) (rate(rondo_messages_total{outcome!="deferred"}[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the attempts of the {{ $labels.stage }} meet a fault; its log says which.
      - alert: RondoCompositionsStuck
        expr: max by (namespace) (rondo_compositions_stuck) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Compositions that stay deleting or not applied: {{ $value }}."
      - alert: RondoCompositionsUnhealthy
        expr: max by (namespace) (rondo_compositions_unhealthy) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Compositions with an object that is down: {{ $value }}."
      - alert: RondoCompositionsStalled
        expr: max by (namespace) (rondo_compositions_stalled) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Compositions with a fault that somebody has to fix: {{ $value }}."
      - alert: RondoRolloutsStalled
        expr: max by (namespace) (rondo_rollouts_stalled) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Rollouts that have paused for a failure, or are rolled back: {{ $value }}."
      - alert: RondoDeadLetters
        expr: max by (namespace) (rondo_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Messages that could not be handled: {{ $value }}."
      - alert: RondoPanics
        expr: sum by (namespace, stage) (increase(rondo_panics_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} has panicked, which is a bug in Rondo.
