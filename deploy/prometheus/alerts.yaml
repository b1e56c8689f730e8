# Each alert has an entry in docs/runbook.md.
groups:
  - name: driftarm
    rules:
      - alert: DriftarmDown
        expr: up{job="driftarm"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/runbook.md#driftarmdown

      - alert: DriftarmRedisErrors
        expr: sum by (cause) (rate(driftarm_redis_errors_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Calls to Redis are failing."
          runbook: docs/runbook.md#driftarmrediserrors

      - alert: DriftarmUnrecordedDecisions
        expr: >
          sum by (bandit) (rate(driftarm_decisions_total{recorded="false"}[5m]))
          > 0.01 * sum by (bandit) (rate(driftarm_decisions_total[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of the decisions of {{ $labels.bandit }} are unrecorded."
          runbook: docs/runbook.md#driftarmunrecordeddecisions

      - alert: DriftarmSlowDecisions
        expr: >
          histogram_quantile(0.99, sum by (le) (rate(driftarm_request_duration_seconds_bucket{route="/decide"}[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The 99th percentile of /decide is above 50 ms."
          runbook: docs/runbook.md#driftarmslowdecisions

      - alert: DriftarmLearnerBehind
        expr: max by (bandit) (driftarm_learner_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Rewards for {{ $labels.bandit }} wait over a minute to be learned."
          runbook: docs/runbook.md#driftarmlearnerbehind

      - alert: DriftarmNoRewards
        expr: >
          sum by (bandit) (increase(driftarm_decisions_total[30m])) > 1000
          unless sum by (bandit) (increase(driftarm_rewards_total{outcome="accepted"}[30m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bandit }} decides, but gets no rewards."
          runbook: docs/runbook.md#driftarmnorewards

      - alert: DriftarmRewardsUnmatched
        expr: >
          sum by (bandit) (rate(driftarm_rewards_total{outcome=~"unknown_decision|window_closed"}[15m]))
          > 0.05 * sum by (bandit) (rate(driftarm_rewards_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the rewards for {{ $labels.bandit }} match no open decision."
          runbook: docs/runbook.md#driftarmrewardsunmatched

      - alert: DriftarmRewardsSetAside
        expr: sum by (bandit) (increase(driftarm_set_aside_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some rewards for {{ $labels.bandit }} could not be learned."
          runbook: docs/runbook.md#driftarmrewardssetaside

      - alert: DriftarmRegretRising
        expr: >
          sum by (bandit) (rate(driftarm_estimated_regret_total[15m])) / sum by (bandit) (rate(driftarm_appraised_total[15m]))
          > 3 * sum by (bandit) (rate(driftarm_estimated_regret_total[6h])) / sum by (bandit) (rate(driftarm_appraised_total[6h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The estimated regret of {{ $labels.bandit }} has tripled."
          runbook: docs/runbook.md#driftarmregretrising
