# Two replicas behind a proxy, with durable Redis, Prometheus and Grafana. See docs/deployment.md.
name: driftarm

x-replica: &replica
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  environment:
    DRIFTARM_REDIS_URL: redis://redis:6379
    DRIFTARM_CACHE_MEGABYTES: "400"
    DRIFTARM_ADMIN_KEY: ${ADMIN_KEY:?Set ADMIN_KEY}
    DRIFTARM_CLIENT_KEY: ${CLIENT_KEY:?Set CLIENT_KEY}
    DRIFTARM_READ_KEY: ${READ_KEY:?Set READ_KEY}
  mem_limit: 1g # one worker and its cache; see Sizing in docs/performance.md
  depends_on:
    redis: {condition: service_healthy}
  stop_grace_period: 20s
  restart: unless-stopped

services:
  replica-1: *replica
  replica-2: *replica

  proxy:
    image: caddy:2-alpine
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro]
    ports: ["127.0.0.1:8000:8000"]
    depends_on: [replica-1, replica-2]
    restart: unless-stopped

  redis:
    image: valkey/valkey:9.1-alpine
    command: >-
      valkey-server --appendonly yes --appendfsync always
      --maxmemory ${REDIS_MEGABYTES:-2000}m --maxmemory-policy noeviction
    mem_limit: ${REDIS_CONTAINER_MEGABYTES:-4000}m # twice maxmemory, since rewriting the append-only file forks
    volumes: [redis:/data]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    entrypoint: [sh, /etc/prometheus/prometheus.sh]
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    environment:
      READ_KEY: ${READ_KEY:?Set READ_KEY}
    volumes:
      - ./prometheus.sh:/etc/prometheus/prometheus.sh:ro
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Set GRAFANA_PASSWORD}
    volumes:
      - ../grafana/datasources.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ../grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/driftarm.yaml:ro
      - ../grafana/driftarm.json:/var/lib/grafana/dashboards/driftarm.json:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  redis:
  prometheus:
