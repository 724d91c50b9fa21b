apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    url: "http://prometheus:9090"
    jsonData:
      # A rate needs a few exports in its window, so timeInterval follows otlp.metricsInterval.
      timeInterval: 15s
      # A click on an exemplar opens its trace.
      exemplarTraceIdDestinations: [{ name: trace_id, datasourceUid: tempo }]
  - { name: Tempo, uid: tempo, type: tempo, url: "http://tempo:3200" }
