# A scrape job for a Prometheus that the operator does not run. See docs/deployment.md.
# The usual job for `prometheus.io/scrape` annotations sends no key, and so would get 401.
scrape_configs:
  - job_name: driftarm
    authorization: {credentials_file: /etc/secrets/driftarm-scrape/key}
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [default]} # where driftarm runs; the key is sent nowhere else
    relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: driftarm;http
      - {action: drop, source_labels: [__meta_kubernetes_pod_phase], regex: Failed|Succeeded}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
