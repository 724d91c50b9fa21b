global:
  scrape_interval: 15s

rule_files: [../alerts.yaml]

scrape_configs:
  - job_name: collector
    # Without this, weir's `instance` would become `exported_instance`.
    honor_labels: true
    static_configs:
      - targets: [collector:8889]
    # A declared metric has no `instance`, and Prometheus would give it the Collector's address as one.
    metric_relabel_configs:
      - { source_labels: [__name__, instance], regex: "app_.+;collector:8889", target_label: instance, replacement: "" }
