receivers:
  otlp:
    protocols:
      http: { endpoint: 127.0.0.1:14318 }

exporters:
  jaeger_storage_exporter: { trace_storage: memory }

extensions:
  jaeger_storage:
    backends:
      memory:
        memory: { max_traces: 200000 }
  jaeger_query:
    storage: { traces: memory }
    http: { endpoint: 127.0.0.1:16686 }
    grpc: { endpoint: 127.0.0.1:16685 }

service:
  extensions: [jaeger_storage, jaeger_query]
  telemetry:
    metrics: { level: none }
  pipelines:
    traces: { receivers: [otlp], exporters: [jaeger_storage_exporter] }
