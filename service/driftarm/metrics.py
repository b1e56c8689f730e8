"""Every Prometheus metric. A worker counts only what it did itself, so sums over replicas are right."""

import os

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

from driftarm_policies.engine.learning import Progress

DECISIONS = Counter("driftarm_decisions", "Decisions made, retries aside.", ["bandit", "recorded"])
REWARDS = Counter("driftarm_rewards", "Rewards received, by what became of them.", ["bandit", "outcome"])
LEARNED = Counter("driftarm_learned", "Decisions folded into the snapshot.", ["bandit"])
LATE = Counter("driftarm_late_rewards", "Rewards learned after their block had ended.", ["bandit"])
SET_ASIDE = Counter("driftarm_set_aside", "Rewards that could not be learned.", ["bandit"])
RESTARTS = Counter("driftarm_restarts", "Restarts of the policy.", ["bandit", "reason"])
REQUEST_SECONDS = Histogram(
    "driftarm_request_duration_seconds",
    "Time to answer a request.",
    ["route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5),
)


def count_learning(bandit: str, progress: Progress) -> None:
    LEARNED.labels(bandit).inc(progress.learned)
    LATE.labels(bandit).inc(progress.late)
    SET_ASIDE.labels(bandit).inc(progress.set_aside)
    # Every reason is touched, since Prometheus sees no increase in a series that is born at 1.
    for reason in ("schedule", "drift", "manual"):
        RESTARTS.labels(bandit, reason).inc(progress.restarts[reason])


def exposition() -> bytes:
    """The metrics of all this replica's workers."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
