apiVersion: 1
datasources:
  # A rate needs a few exports in its window, so timeInterval follows otlp.metricsInterval.
  - { name: Prometheus, type: prometheus, url: "http://prometheus:9090", jsonData: { timeInterval: 15s } }
  - { name: Tempo, type: tempo, url: "http://tempo:3200" }
