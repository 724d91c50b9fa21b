# The whole stack on one machine, for trying weir out. It has no authentication, so it listens on loopback.
#   docker compose up --detach && weir run -C weir.conf PATH
services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]

  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    volumes: ["./collector.yaml:/etc/otelcol-contrib/config.yaml:ro"]
    environment: { LISTEN: 0.0.0.0, TEMPO: "http://tempo:4318" }
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
    volumes: ["./prometheus.yaml:/etc/prometheus/prometheus.yml:ro", "../alerts.yaml:/etc/alerts.yaml:ro"]
    ports: ["127.0.0.1:9090:9090"]

  tempo:
    image: grafana/tempo:2.8.2
    command: [-config.file=/etc/tempo.yaml]
    volumes: ["./tempo.yaml:/etc/tempo.yaml:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment: { GF_AUTH_ANONYMOUS_ENABLED: "true", GF_AUTH_ANONYMOUS_ORG_ROLE: Editor }
    volumes:
      - ./grafana-datasources.yaml:/etc/grafana/provisioning/datasources/weir.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/weir.yaml:ro
      - ../overview.json:/etc/weir/overview.json:ro
      - ../application.json:/etc/weir/application.json:ro
      - ../teams.json:/etc/weir/teams.json:ro
    ports: ["127.0.0.1:3000:3000"]
