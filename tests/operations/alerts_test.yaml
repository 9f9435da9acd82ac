# For `promtool test rules`: no alert fires for a healthy installation, and each fires for a sick one.
rule_files: [../../config/monitoring/alerts.yaml]
tests:
  - name: healthy and busy
    interval: 1m
    input_series:
      - {series: 'rondo_leader{pod="active"}', values: 1+0x40}
      - {series: 'rondo_leader{pod="standby"}', values: 0+0x40}
      - {series: 'rondo_nats_connected{stage="applier"}', values: 1+0x40}
      - {series: 'rondo_backlog_messages{stage="applier"}', values: 9+0x40}
      - {series: 'rondo_messages_total{stage="applier",outcome="done"}', values: 0+50x40}
      - {series: 'rondo_messages_total{stage="applier",outcome="retried"}', values: 0+1x40}
      - {series: 'rondo_message_wait_seconds_bucket{stage="applier",le="60"}', values: 0+50x40}
      - {series: 'rondo_message_wait_seconds_bucket{stage="applier",le="+Inf"}', values: 0+51x40}
      - {series: rondo_compositions_stuck, values: 0+0x40}
      - {series: rondo_compositions_unhealthy, values: 0+0x40}
      - {series: rondo_compositions_stalled, values: 0+0x40}
      - {series: rondo_rollouts_stalled, values: 0+0x40}
      - {series: rondo_dead_letters, values: 0+0x40}
      - {series: 'rondo_panics_total{stage="applier"}', values: 1+0x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
  - name: sick
    interval: 1m
    input_series:
      - {series: 'rondo_leader{pod="standby"}', values: 0+0x40}
      - {series: 'rondo_nats_connected{stage="applier"}', values: 0+0x40}
      - {series: 'rondo_backlog_messages{stage="slicer"}', values: 9+0x40}
      - {series: 'rondo_messages_total{stage="applier",outcome="done"}', values: 0+1x40}
      - {series: 'rondo_messages_total{stage="applier",outcome="retried"}', values: 0+1x40}
      - {series: 'rondo_message_wait_seconds_bucket{stage="applier",le="60"}', values: 0+1x40}
      - {series: 'rondo_message_wait_seconds_bucket{stage="applier",le="300"}', values: 0+9x40}
      - {series: 'rondo_message_wait_seconds_bucket{stage="applier",le="+Inf"}', values: 0+9x40}
      - {series: rondo_compositions_stuck, values: 1+0x40}
      - {series: rondo_compositions_unhealthy, values: 1+0x40}
      - {series: rondo_compositions_stalled, values: 1+0x40}
      - {series: rondo_rollouts_stalled, values: 1+0x40}
      - {series: rondo_dead_letters, values: 1+0x40}
      - {series: 'rondo_panics_total{stage="applier"}', values: 0+1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RondoNoActiveWatcher"}', value: 1}
          - {labels: '{alertname="RondoNatsUnreachable"}', value: 1}
          - {labels: '{alertname="RondoStageNotWorking"}', value: 1}
          - {labels: '{alertname="RondoStageBehind"}', value: 1}
          - {labels: '{alertname="RondoStageRetrying"}', value: 1}
          - {labels: '{alertname="RondoCompositionsStuck"}', value: 1}
          - {labels: '{alertname="RondoCompositionsUnhealthy"}', value: 1}
          - {labels: '{alertname="RondoCompositionsStalled"}', value: 1}
          - {labels: '{alertname="RondoRolloutsStalled"}', value: 1}
          - {labels: '{alertname="RondoDeadLetters"}', value: 1}
          - {labels: '{alertname="RondoPanics"}', value: 1}
  - name: nothing runs
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: RondoNoActiveWatcher
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No watcher is active, so nothing is synthesized, applied or repaired."}
