global:
  # Some alerts hold for only 5 or 10 s.
  scrape_interval: 5s

rule_files: [/etc/prometheus/actorscope.rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: actorscope
    static_configs:
      - targets: ["collector:9464"]
