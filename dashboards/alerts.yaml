# Prometheus alert rules. The thresholds are starting points.
# `increase` takes a series' first sample as its base, so a series that is new in the window counts with its whole value.
# The rules about falling behind leave out an application that is paused.
groups:
  - name: weir
    rules:
      - alert: WeirApplicationUnhealthy
        expr: min by (service_namespace, application) (weir_application_healthy) < 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.application }} waits, fails, is stuck or has stopped. `weir status` says why."

      - alert: WeirLagIsHigh
        expr: (max by (service_namespace, application) (weir_application_lag{application!="traces"}) unless on (service_namespace, application) weir_application_paused == 1) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.application }} is {{ $value | humanize }} records behind. Add instances or partitions."

      - alert: WeirMessagesAreOld
        expr: histogram_quantile(0.99, sum by (service_namespace, application, part, le) (rate(weir_message_age_seconds_bucket[5m]))) > 300
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The slowest messages leave {{ $labels.part }} of {{ $labels.application }} at an age of {{ $value | humanizeDuration }}."

      # A part can lag by design, as behind a long join. Its time stands still when the lag grows by a second each second.
      - alert: WeirTimeIsHeldBack
        expr: (max by (service_namespace, application, part) (deriv(weir_time_lag_seconds[5m])) unless on (service_namespace, application) weir_application_paused == 1) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The time of {{ $labels.part }} in {{ $labels.application }} stands still, so its results wait. `weir status` names the partition."

      # A guest may have a subpart `late` of its own, so only applications with a time count.
      - alert: WeirLateMessages
        expr: sum by (service_namespace, application, part) (((last_over_time(json_streams_messages_total{part=~".+[.]late"}[10m]) unless last_over_time(json_streams_messages_total{part=~".+[.]late"}[1d] offset 10m)) or increase(json_streams_messages_total{part=~".+[.]late"}[10m])) and on (service_namespace, application) weir_time_lag_seconds) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.application }} counts {{ $labels.part }}: messages came after their windows had closed, and are in no result."

      # The application counts as healthy meanwhile, though the records that need the table or the state wait.
      - alert: WeirLoadingIsSlow
        expr: (max by (service_namespace, application, part) (weir_state_restore_remaining) unless on (service_namespace, application) weir_application_paused == 1) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.part }} of {{ $labels.application }} still loads its table or restores its state, with {{ $value | humanize }} offsets left."

      - alert: WeirConverterBacklog
        expr: (max by (service_namespace) (weir_application_lag{application="traces"}) unless on (service_namespace) weir_application_paused{application="traces"} == 1) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Event traces wait in Kafka. Check the collector, or lower traceSamplePercentage."

      - alert: WeirLostRecords
        expr: sum by (service_namespace, application) ((last_over_time(weir_records_lost_total[10m]) unless last_over_time(weir_records_lost_total[1d] offset 10m)) or increase(weir_records_lost_total[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Kafka deleted records before {{ $labels.application }} read them. Raise the topic's retention, or lower the lag."

      # Two failures, in a window that has room for two of a task that runs hourly.
      - alert: WeirHousekeepingFails
        expr: sum by (service_namespace, application, task) ((last_over_time(weir_housekeeping_failures_total[70m]) unless last_over_time(weir_housekeeping_failures_total[1d] offset 70m)) or increase(weir_housekeeping_failures_total[70m])) > 1.5
        labels: { severity: warning }
        annotations:
          summary: "The task {{ $labels.task }} of {{ or $labels.application \"a host\" }} keeps failing. The log says why."

      - alert: WeirDeadLetters
        expr: sum by (service_namespace, application, part) ((last_over_time(weir_records_dead_lettered_total[10m]) unless last_over_time(weir_records_dead_lettered_total[1d] offset 10m)) or increase(weir_records_dead_lettered_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.application }} has dead letters from {{ $labels.part }}. Mend the part, then `weir replay`."

      - alert: WeirRolledBack
        expr: sum by (service_namespace, application) ((last_over_time(weir_rollbacks_total[10m]) unless last_over_time(weir_rollbacks_total[1d] offset 10m)) or increase(weir_rollbacks_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A new version of {{ $labels.application }} failed its probation, and was rolled back."

      - alert: WeirVersionRefused
        expr: sum by (service_namespace, application) ((last_over_time(weir_swaps_refused_total[10m]) unless last_over_time(weir_swaps_refused_total[1d] offset 10m)) or increase(weir_swaps_refused_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A new version of {{ $labels.application }} does not load. `weir status` says why."

      - alert: WeirDropsTelemetry
        expr: sum by (service_namespace, signal, reason) ((last_over_time(weir_telemetry_dropped_total[10m]) unless last_over_time(weir_telemetry_dropped_total[1d] offset 10m)) or increase(weir_telemetry_dropped_total[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "weir drops {{ $labels.signal }}: {{ $labels.reason }}."
