receivers:
  otlp:
    protocols:
      grpc: { endpoint: "${env:LISTEN}:4317" }
      http: { endpoint: "${env:LISTEN}:4318" }

exporters:
  prometheus:
    endpoint: "${env:LISTEN}:8889"
    # Gives the labels service_name and service_namespace, which the dashboards select by.
    resource_to_telemetry_conversion: { enabled: true }
    # Only this format has exemplars.
    enable_open_metrics: true
  otlp_http:
    endpoint: ${env:TEMPO}
    # weir keeps spans in Kafka until they are accepted. A queue here would accept them too soon.
    sending_queue: { enabled: false }
    retry_on_failure: { enabled: false }
  # Put your log store's exporter in its place.
  file:
    path: /dev/stdout

service:
  pipelines:
    metrics: { receivers: [otlp], exporters: [prometheus] }
    traces: { receivers: [otlp], exporters: [otlp_http] }
    logs: { receivers: [otlp], exporters: [file] }
