"""Every Prometheus metric. A worker counts only what it did itself, so sums over replicas are right."""

import asyncio
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
)
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from driftarm_policies.api.budgets import BudgetState, BudgetStatus
from driftarm_policies.api.lift import Lift
from driftarm_policies.engine.learning import Progress

RedisCause = Literal[
    "redis_unavailable", "redis_full", "redis_read_only", "redis_no_replicas", "redis_unreplicated"
]
TaskName = Literal[
    "start_up",
    "watchdog",
    "listener",
    "scheduler",
    "learner",
    "reload",
    "catalogue",
    "joiner",
    "replication",
    "admission",
    "turn",
    "corrections",
    "stopwatch",
]

SCRAPE_SWITCH_SECONDS = 0.0002

disable_created_metrics()  # type: ignore[no-untyped-call]

DECISIONS = Counter("driftarm_decisions", "Decisions made, not counting retries.", ["bandit", "recorded"])
DECLINED = Counter("driftarm_declined", "Requests for which no action was eligible.", ["bandit"])
REWARDS = Counter("driftarm_rewards", "Rewards received, by what became of them.", ["bandit", "outcome"])
REWARD_DELAY = Histogram(
    "driftarm_reward_delay_seconds",
    "Time from a decision to an accepted reward.",
    ["bandit"],
    buckets=(0.1, 1, 5, 30, 120, 600, 3_600, 21_600, 86_400, 604_800, 2_592_000),
)
EVENTS = Counter("driftarm_events", "Decisions that have had this event.", ["bandit", "event"])
EVENT_GAINS = Counter("driftarm_event_gains", "The sum of an event's positive rewards.", ["bandit", "event"])
EVENT_LOSSES = Counter("driftarm_event_losses", "That of its negative ones, negated.", ["bandit", "event"])

LEARNED = Counter("driftarm_learned", "Decisions folded into the snapshot.", ["bandit"])
# A counter may not fall, so the reward sum is split: it equals gains minus losses.
GAINS = Counter("driftarm_reward_gains", "The sum of the positive rewards learned.", ["bandit"])
LOSSES = Counter("driftarm_reward_losses", "The sum of the negative rewards learned, negated.", ["bandit"])
REGRET = Counter("driftarm_estimated_regret", "Estimated dynamic regret of those learned.", ["bandit"])
APPRAISED = Counter("driftarm_appraised", "Decisions covered by the regret estimate.", ["bandit"])
EXPLORED = Counter("driftarm_explored", "Of those appraised, the ones that explored.", ["bandit"])
LATE = Counter("driftarm_late_rewards", "Rewards learned after their block had ended.", ["bandit"])
SET_ASIDE = Counter("driftarm_set_aside", "Rewards that could not be learned.", ["bandit"])
THINNED = Counter("driftarm_thinned", "Rewards of very busy units that were not learned.", ["bandit"])
SKIPPED_ZEROS = Counter("driftarm_skipped_zeros", "Zeros that a late learner left to a sample.", ["bandit"])
RESTARTS = Counter("driftarm_restarts", "Restarts of the policy.", ["bandit", "reason"])

REQUEST_SECONDS = Histogram(
    "driftarm_request_duration_seconds",
    "Time to answer a request.",
    ["route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5),
)
REDIS_ERRORS = Counter("driftarm_redis_errors", "Calls to Redis that failed.", ["cause"])
BANDITS_RECREATED = Counter("driftarm_bandits_recreated", "Bandits created again because Redis lost them.")
TASK_FAILURES = Counter("driftarm_task_failures", "Background tasks that failed.", ["task"])
LOG_SHEDDINGS = Counter("driftarm_log_sheddings", "Times that a log was halved because Redis was full.")
EXPORTS_OUTRUN = Counter(
    "driftarm_exports_outrun", "Times that an export found it had missed entries.", ["bandit"]
)
CACHE_BYTES = Gauge("driftarm_cache_bytes", "The workers' copies of bandits.", multiprocess_mode="livesum")
CACHE_EVICTIONS = Counter("driftarm_cache_evictions", "Copies dropped to stay within --cache-megabytes.")

# Each of these gauges is a field of the lift report.
_LIFT_GAUGES = {
    "driftarm_lift": ("lift", "The policy's mean reward over the baseline's, less 1."),
    "driftarm_lift_low": ("low", "The low end of the lift's 95% interval."),
    "driftarm_lift_high": ("high", "The high end of the lift's 95% interval."),
    "driftarm_difference_low": ("difference_low", "The low end for the policy's mean less the baseline's."),
    "driftarm_difference_high": ("difference_high", "The high end for the same difference."),
    "driftarm_rollout_share": ("share", "The share of units that the policy now decides for."),
}
# And each of these is a field of a budget's status.
_BUDGET_GAUGES = {
    "driftarm_budget_spent": ("spent", "What the budget has spent in its present period."),
    "driftarm_budget_amount": ("amount", "What it may spend in that period."),
    "driftarm_budget_planned": ("planned", "What even pacing would have spent by now."),
    "driftarm_budget_price": ("price", "The reward that one unit of it must earn to be spent."),
}


class BudgetFigures(NamedTuple):
    """Of one bandit."""

    states: Mapping[BudgetState, int]
    spent: float
    named: Sequence[BudgetStatus]  # the few that have series of their own


class Traffic:
    """One bandit's series for the hot path, looked up once.

    Those that alerts watch start at 0, since Prometheus sees no increase in a series that first appears at 1.
    """

    def __init__(self, bandit: str) -> None:
        self.recorded, self.unrecorded = DECISIONS.labels(bandit, "true"), DECISIONS.labels(bandit, "false")
        self.accepted, self.delay = REWARDS.labels(bandit, "accepted"), REWARD_DELAY.labels(bandit)
        count_learning(bandit, Progress())
        EXPORTS_OUTRUN.labels(bandit)


traffic = lru_cache(maxsize=10_000)(Traffic)
request_seconds = cache(REQUEST_SECONDS.labels)
for _cause in get_args(RedisCause):
    REDIS_ERRORS.labels(_cause)
for _task in get_args(TaskName):
    TASK_FAILURES.labels(_task)
_scraper = ThreadPoolExecutor(1, "scrape")


def count_events(bandit: str, events: Iterable[tuple[str, bool, float]]) -> None:
    for name, is_first, value in events:
        EVENTS.labels(bandit, name).inc(is_first)
        # Both are touched, since one series less another that is absent is no series.
        EVENT_GAINS.labels(bandit, name).inc(max(value, 0))
        EVENT_LOSSES.labels(bandit, name).inc(max(-value, 0))


def count_learning(bandit: str, progress: Progress) -> None:
    amounts = {
        LEARNED: max(progress.learned, 0),  # a cancellation takes a decision back
        GAINS: max(progress.reward_sum + progress.losses, 0),
        LOSSES: progress.losses,
        REGRET: progress.estimated_regret,
        APPRAISED: progress.appraised,
        EXPLORED: progress.explored,
        LATE: progress.late,
        SET_ASIDE: progress.set_aside,
        THINNED: progress.thinned,
        SKIPPED_ZEROS: progress.skipped_zeros,
    }
    for counter, amount in amounts.items():
        counter.labels(bandit).inc(amount)
    for reason in ("schedule", "drift", "manual"):
        RESTARTS.labels(bandit, reason).inc(progress.restarts[reason])


class Backlogs(Collector):
    """Gauges read from Redis at each scrape, so that they stay true when no learner is running."""

    def __init__(
        self,
        sizes_and_lags: Mapping[str, tuple[int, float]],
        lifts: Mapping[str, Lift] = {},
        budgets: Mapping[str, BudgetFigures] = {},
        exports: Mapping[str, float] = {},
    ) -> None:
        self.bandits, self._lifts, self._budgets, self._exports = sizes_and_lags, lifts, budgets, exports

    def collect(self) -> Iterable[Metric]:
        sizes = GaugeMetricFamily("driftarm_learner_backlog", "Rewards not yet learned.", labels=["bandit"])
        lags = GaugeMetricFamily("driftarm_learner_lag_seconds", "The oldest one's age.", labels=["bandit"])
        for bandit, (size, lag) in self.bandits.items():
            sizes.add_metric([bandit], size)
            lags.add_metric([bandit], lag)
        meaning = "What an export has yet to read, over what the log can hold for it."
        exports = GaugeMetricFamily("driftarm_export_backlog_ratio", meaning, labels=["bandit"])
        for bandit, ratio in self._exports.items():
            exports.add_metric([bandit], ratio)
        return sizes, lags, exports, *_lift_gauges(self._lifts), *_budget_gauges(self._budgets)


def _lift_gauges(lifts: Mapping[str, Lift]) -> Iterable[Metric]:
    """A figure that is not known has no series, since 0 would be a finding."""
    for name, (field, meaning) in _LIFT_GAUGES.items():
        family = GaugeMetricFamily(name, meaning, labels=["bandit"])
        for bandit, report in lifts.items():
            if (value := getattr(report, field)) is not None:
                family.add_metric([bandit], value)
        yield family
    sizes = GaugeMetricFamily("driftarm_group_decisions", "Counted decisions.", labels=["bandit", "group"])
    warnings = GaugeMetricFamily("driftarm_lift_warnings", "Reasons to doubt the lift.", labels=["bandit"])
    for bandit, report in lifts.items():
        sizes.add_metric([bandit, "policy"], report.policy.decisions)
        sizes.add_metric([bandit, "baseline"], report.baseline.decisions)
        warnings.add_metric([bandit], len(report.warnings))
    yield from (sizes, warnings)
    labels = ["bandit", "event"]
    changes = GaugeMetricFamily(
        "driftarm_guardrail_change", "In the event's total, as a share.", labels=labels
    )
    binds = GaugeMetricFamily("driftarm_guardrail_limiting", "1 if it holds the policy back.", labels=labels)
    for bandit, report in lifts.items():
        for event, guardrail in report.guardrails.items():
            binds.add_metric([bandit, event], guardrail.state in ("limiting", "broken"))
            if guardrail.change is not None:
                changes.add_metric([bandit, event], guardrail.change)
    yield from (changes, binds)


def _budget_gauges(budgets: Mapping[str, BudgetFigures]) -> Iterable[Metric]:
    counts = GaugeMetricFamily("driftarm_budgets", "Budgets in each state.", labels=["bandit", "state"])
    totals = GaugeMetricFamily("driftarm_budgets_spent", "What they have all spent.", labels=["bandit"])
    for bandit, figures in budgets.items():
        totals.add_metric([bandit], figures.spent)
        for state in get_args(BudgetState):
            counts.add_metric([bandit, state], figures.states.get(state, 0))
    yield from (counts, totals)
    for name, (field, meaning) in _BUDGET_GAUGES.items():
        family = GaugeMetricFamily(name, meaning, labels=["bandit", "budget"])
        for bandit, figures in budgets.items():
            for budget in figures.named:
                if (value := getattr(budget, field)) is not None:
                    family.add_metric([bandit, budget.id], value)
        yield family


class _OfLiveBandits(Collector):
    """Leaves out the series of deleted bandits, which other workers cannot be made to forget."""

    def __init__(self, registry: CollectorRegistry, backlogs: Backlogs) -> None:
        self._registry, self._backlogs = registry, backlogs

    def collect(self) -> Iterable[Metric]:
        live = {None, *self._backlogs.bandits}
        for family in self._registry.collect():
            if self._backlogs.bandits:  # none are known while Redis is away
                family.samples = [sample for sample in family.samples if sample.labels.get("bandit") in live]
            yield family
        yield from self._backlogs.collect()


def _forget_dead_workers(folder: Path) -> None:
    """Uvicorn replaces a worker that dies, and its gauges would otherwise stay in the sum."""
    for path in folder.glob("gauge_livesum_*.db"):
        try:
            os.getpgid(int(path.stem.rpartition("_")[2]))
        except ProcessLookupError:
            path.unlink(missing_ok=True)


async def scrape(backlogs: Backlogs) -> bytes:
    """`exposition`, in a thread, since it takes most of a second for 1,000 bandits."""
    return await asyncio.get_running_loop().run_in_executor(_scraper, _yielding_exposition, backlogs)


def _yielding_exposition(backlogs: Backlogs) -> bytes:
    # The event loop waits one switch interval for the GIL after each system call, and a decision makes
    # many. At Python's default of 5 ms, they would add up to most of its time limit.
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SCRAPE_SWITCH_SECONDS)
    try:
        return exposition(backlogs)
    finally:
        sys.setswitchinterval(usual)


def exposition(backlogs: Backlogs) -> bytes:
    """The metrics of all this replica's workers."""
    registry = REGISTRY
    if folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        _forget_dead_workers(Path(folder))
        multiprocess.MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(_OfLiveBandits(registry, backlogs))
