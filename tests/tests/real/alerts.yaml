# Cases for `promtool test rules`. Each series begins in minute 30.
rule_files: [../../../dashboards/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a first sample that is not zero fires, and stops when it is old
    interval: 1m
    input_series:
      - { series: 'weir_records_dead_lettered_total{application="a"}', values: _x30 3x60 }
      - { series: 'weir_records_dead_lettered_total{application="quiet"}', values: _x30 0x60 }
      - { series: 'weir_records_lost_total{application="a"}', values: _x30 3x60 }
      - { series: 'weir_rollbacks_total{application="a"}', values: _x30 1x60 }
      - { series: 'weir_swaps_refused_total{application="a"}', values: _x30 1x60 }
    promql_expr_test:
      - expr: count by (alertname, application) (ALERTS{alertstate="firing"})
        eval_time: 32m
        exp_samples:
          - { labels: '{alertname="WeirDeadLetters", application="a"}', value: 1 }
          - { labels: '{alertname="WeirLostRecords", application="a"}', value: 1 }
          - { labels: '{alertname="WeirRolledBack", application="a"}', value: 1 }
          - { labels: '{alertname="WeirVersionRefused", application="a"}', value: 1 }
      - { expr: ALERTS, eval_time: 45m, exp_samples: [] }

  - name: a later rise fires, and an old count that comes back after a gap does not
    interval: 1m
    input_series:
      - { series: 'weir_records_dead_lettered_total{application="rises"}', values: _x30 3x60 4x10 }
      - { series: 'weir_records_dead_lettered_total{application="returns"}', values: _x30 3x20 _x40 3x10 }
    promql_expr_test:
      - expr: count by (alertname, application) (ALERTS{alertstate="firing"})
        eval_time: 95m
        exp_samples:
          - { labels: '{alertname="WeirDeadLetters", application="rises"}', value: 1 }

  - name: housekeeping fires at the second failure, even of an hourly task
    interval: 1m
    input_series:
      - { series: 'weir_housekeeping_failures_total{task="clean"}', values: _x30 1x59 2x10 }
      - { series: 'weir_housekeeping_failures_total{application="a", task="check"}', values: _x30 0x30 1x40 }
    alert_rule_test:
      - { alertname: WeirHousekeepingFails, eval_time: 80m, exp_alerts: [] }
      - alertname: WeirHousekeepingFails
        eval_time: 92m
        exp_alerts:
          - exp_labels: { task: clean, severity: warning }
            exp_annotations: { summary: "The task clean of a host keeps failing. The log says why." }

  - name: old messages fire after a quarter of an hour, and a short backlog, a rare straggler and an idle part do not
    interval: 1m
    input_series:
      - { series: 'weir_message_age_seconds_bucket{application="slow", part="p", le="60"}', values: _x30 0x60 }
      - { series: 'weir_message_age_seconds_bucket{application="slow", part="p", le="660"}', values: _x30 0+100x60 }
      - { series: 'weir_message_age_seconds_bucket{application="slow", part="p", le="+Inf"}', values: _x30 0+100x60 }
      - { series: 'weir_message_age_seconds_bucket{application="backlog", part="p", le="60"}', values: _x30 0x5 0+100x55 }
      - { series: 'weir_message_age_seconds_bucket{application="backlog", part="p", le="660"}', values: _x30 0+100x60 }
      - { series: 'weir_message_age_seconds_bucket{application="backlog", part="p", le="+Inf"}', values: _x30 0+100x60 }
      - { series: 'weir_message_age_seconds_bucket{application="straggler", part="p", le="60"}', values: _x30 0+999x60 }
      - { series: 'weir_message_age_seconds_bucket{application="straggler", part="p", le="660"}', values: _x30 0+1000x60 }
      - { series: 'weir_message_age_seconds_bucket{application="straggler", part="p", le="+Inf"}', values: _x30 0+1000x60 }
      - { series: 'weir_message_age_seconds_bucket{application="idle", part="p", le="60"}', values: _x30 0x60 }
      - { series: 'weir_message_age_seconds_bucket{application="idle", part="p", le="660"}', values: _x30 100x60 }
      - { series: 'weir_message_age_seconds_bucket{application="idle", part="p", le="+Inf"}', values: _x30 100x60 }
    alert_rule_test:
      - { alertname: WeirMessagesAreOld, eval_time: 38m, exp_alerts: [] }
      - alertname: WeirMessagesAreOld
        eval_time: 48m
        exp_alerts:
          - exp_labels: { application: slow, part: p, severity: warning }
            exp_annotations: { summary: "The slowest messages leave p of slow at an age of 10m 54s." }
