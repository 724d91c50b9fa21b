server:
  http_listen_port: 3200

distributor:
  # A span's `payload` has up to 64 KiB (limits.tracePayload), and the default would cut it at 2 KiB.
  max_attribute_bytes: 131072
  receivers:
    otlp:
      protocols:
        http: { endpoint: 0.0.0.0:4318 }

storage:
  trace:
    backend: local
    wal: { path: /var/tempo/wal }
    local: { path: /var/tempo/blocks }

# Every message is a trace, which is far more than the defaults allow for. Above these, lower traceSamplePercentage.
overrides:
  defaults:
    ingestion:
      # Tempo discards spans past this limit on live traces, so it is off. Past the rate, spans wait in Kafka.
      max_traces_per_user: 0
      rate_limit_bytes: 100000000
      burst_size_bytes: 150000000
