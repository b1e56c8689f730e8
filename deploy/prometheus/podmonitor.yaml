# For the Prometheus Operator. Apply it in driftarm's namespace. See docs/deployment.md.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: driftarm
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: driftarm}
  podMetricsEndpoints:
    - port: http
      authorization:
        # Not the replicas' Secret, whose DRIFTARM_READ_KEY may be a list.
        credentials: {name: driftarm-scrape, key: key}
