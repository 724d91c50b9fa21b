global:
  scrape_interval: 1s

scrape_configs:
  - job_name: collector
    # Without this, weir's `instance` would become `exported_instance`.
    honor_labels: true
    static_configs:
      - targets: [127.0.0.1:8889]
    # A declared metric has no `instance`, and Prometheus would give it the Collector's address as one.
    metric_relabel_configs:
      - { source_labels: [__name__, instance], regex: "app_.+;127.0.0.1:8889", target_label: instance, replacement: "" }
