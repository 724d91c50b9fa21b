# Prometheus alert rules. The thresholds are starting points.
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
        expr: max by (service_namespace, application) (weir_application_lag{application!="traces"}) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.application }} is {{ $value | humanize }} records behind. Add instances or partitions."

      - alert: WeirConverterBacklog
        expr: max by (service_namespace) (weir_application_lag{application="traces"}) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Event traces wait in Kafka. Check the collector, or lower traceSamplePercentage."

      - alert: WeirDeadLetters
        expr: sum by (service_namespace, application, part) (increase(weir_records_dead_lettered_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.application }} has dead letters from {{ $labels.part }}. Mend the part, then `weir replay`."

      - alert: WeirRolledBack
        expr: sum by (service_namespace, application) (increase(weir_rollbacks_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A new version of {{ $labels.application }} trapped, and the one before it runs again."

      - alert: WeirVersionRefused
        expr: sum by (service_namespace, application) (increase(weir_swaps_refused_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A new version of {{ $labels.application }} does not load. `weir status` says why."

      - alert: WeirDropsTelemetry
        expr: sum by (service_namespace, signal, reason) (increase(weir_telemetry_dropped_total[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "weir drops {{ $labels.signal }}: {{ $labels.reason }}."
