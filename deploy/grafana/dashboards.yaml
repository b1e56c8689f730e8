apiVersion: 1
providers:
  - {name: driftarm, type: file, options: {path: /var/lib/grafana/dashboards}}
