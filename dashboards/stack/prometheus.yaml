global:
  scrape_interval: 15s

rule_files: [../alerts.yaml]

scrape_configs:
  - job_name: collector
    # Without this, weir's `instance` would become `exported_instance`.
    honor_labels: true
    static_configs:
      - targets: [collector:8889]
