global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: edgepick
    static_configs:
      - targets: ["edgepick:9464"]
