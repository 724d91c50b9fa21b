global:
  scrape_interval: 1s

scrape_configs:
  - job_name: collector
    # Without this, weir's `instance` would become `exported_instance`.
    honor_labels: true
    static_configs:
      - targets: [127.0.0.1:8889]
