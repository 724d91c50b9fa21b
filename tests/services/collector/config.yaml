receivers:
  otlp:
    protocols:
      grpc: { endpoint: 127.0.0.1:4317 }
      http: { endpoint: 127.0.0.1:4318 }

exporters:
  prometheus:
    endpoint: 127.0.0.1:8889
    # Gives the labels service_name and service_namespace, which dashboards select by.
    resource_to_telemetry_conversion: { enabled: true }
    # Only this format has exemplars.
    enable_open_metrics: true
  otlp_http:
    endpoint: http://127.0.0.1:14318
  file:
    path: ${env:COLLECTOR_LOGS}
    flush_interval: 100ms

service:
  telemetry:
    metrics: { level: none }
  pipelines:
    metrics: { receivers: [otlp], exporters: [prometheus] }
    traces: { receivers: [otlp], exporters: [otlp_http] }
    logs: { receivers: [otlp], exporters: [file] }
