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

  - name: a time that stands still fires, and a steady lag, a backlog and a short stall do not
    interval: 1m
    input_series:
      - { series: 'weir_time_lag_seconds{application="held", part="p", instance="1"}', values: _x30 1+60x60 }
      - { series: 'weir_time_lag_seconds{application="held", part="p", instance="2"}', values: _x30 1x60 }
      - { series: 'weir_time_lag_seconds{application="steady", part="p"}', values: _x30 7200x60 }
      - { series: 'weir_time_lag_seconds{application="backlog", part="p"}', values: _x30 0 86400-600x59 }
      - { series: 'weir_time_lag_seconds{application="stall", part="p"}', values: _x30 1+60x8 1x50 }
    alert_rule_test:
      - { alertname: WeirTimeIsHeldBack, eval_time: 39m, exp_alerts: [] }
      - alertname: WeirTimeIsHeldBack
        eval_time: 43m
        exp_alerts:
          - exp_labels: { application: held, part: p, severity: warning }
            exp_annotations:
              summary: "The time of p in held stands still, so its results wait. `weir status` names the partition."

  - name: late messages fire for a while, and a guest's own subpart in an application without a time does not
    interval: 1m
    input_series:
      - { series: 'weir_time_lag_seconds{application="a", part="p"}', values: _x30 1x60 }
      - { series: 'json_streams_messages_total{application="a", part="p.late"}', values: _x30 3x60 }
      - { series: 'json_streams_messages_total{application="a", part="q.late"}', values: _x30 0x60 }
      - { series: 'json_streams_messages_total{application="a", part="p.translate"}', values: _x30 1+1x60 }
      - { series: 'json_streams_messages_total{application="parcels", part="p.late"}', values: _x30 1+1x60 }
    promql_expr_test:
      - expr: count by (alertname, application, part) (ALERTS{alertstate="firing"})
        eval_time: 32m
        exp_samples:
          - { labels: '{alertname="WeirLateMessages", application="a", part="p.late"}', value: 1 }
      - { expr: ALERTS, eval_time: 45m, exp_samples: [] }

  - name: a table that loads for half an hour on one instance fires, and one that is loaded sooner does not
    interval: 1m
    input_series:
      - { series: 'weir_state_restore_remaining{application="a", part="large", instance="1"}', values: _x30 51000-1000x50 }
      - { series: 'weir_state_restore_remaining{application="a", part="large", instance="2"}', values: _x30 0x50 }
      - { series: 'weir_state_restore_remaining{application="a", part="small", instance="1"}', values: _x30 20000-1000x20 0x30 }
    alert_rule_test:
      - { alertname: WeirLoadingIsSlow, eval_time: 59m, exp_alerts: [] }
      - alertname: WeirLoadingIsSlow
        eval_time: 61m
        exp_alerts:
          - exp_labels: { application: a, part: large, severity: warning }
            exp_annotations: { summary: "large of a still loads its table or restores its state, with 20k offsets left." }

  - name: a paused application fires nothing until it is resumed
    interval: 1m
    input_series:
      - { series: 'weir_application_paused{application="a"}', values: _x30 1x60 0x40 }
      - { series: 'weir_application_paused{application="traces"}', values: _x30 1x60 0x40 }
      - { series: 'weir_application_lag{application="a"}', values: _x30 200000x100 }
      - { series: 'weir_application_lag{application="traces"}', values: _x30 200000x100 }
      - { series: 'weir_time_lag_seconds{application="a", part="p"}', values: _x30 1+60x100 }
      - { series: 'weir_state_restore_remaining{application="a", part="p"}', values: _x30 5x100 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 89m, exp_samples: [] }
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 125m
        exp_samples: [{ labels: "{}", value: 4 }]
