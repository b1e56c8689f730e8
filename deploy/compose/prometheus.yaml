global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  # Each replica, and not the proxy: a replica reports only what it did itself.
  - job_name: driftarm
    authorization: {credentials_file: /dev/shm/read_key} # written by prometheus.sh
    static_configs:
      - targets: ["replica-1:8000", "replica-2:8000"]
