"""One bandit's page: its state, and its figures, points, actions and marks for a span."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import asdict

from driftarm.bandits.describing import Condition, examine
from driftarm.bandits.vitals import read_vitals
from driftarm.dashboard.budget_reading import last_offered
from driftarm.dashboard.budgets import BudgetPages, budget_states
from driftarm.dashboard.marks import marks_of
from driftarm.dashboard.rewards import delays_of, event_rows
from driftarm.dashboard.schema import ActionRow, Band, Detail, Figures, Point, Span
from driftarm.dashboard.standing import standing
from driftarm.dashboard.states import last_decision, states_of, verdict_of
from driftarm.dashboard.survey import Surveys
from driftarm.dashboard.trend import headline, trend
from driftarm.dashboard.troubles import troubles_of
from driftarm.dashboard.verdict import notes
from driftarm.lift.stored import read_lift
from driftarm.redis.connection import Connection
from driftarm.timeline.marks import read_marks
from driftarm.timeline.periods import RINGS, Period, Ring, read_timeline
from driftarm_policies.api.lift import Lift, LiftQuery
from driftarm_policies.api.values import date_of

SHOWN_ACTIONS = 8


class Scale(NamedTuple):
    words: str
    ring: Ring
    longer_ring: Ring  # which has the span before it too
    step: int  # in seconds
    steps: int


SPANS: dict[Span, Scale] = {
    "10m": Scale("10 minutes", "10m", "6h", 10, 60),
    "6h": Scale("6 hours", "6h", "14d", 300, 72),
    "1d": Scale("24 hours", "14d", "14d", 1_800, 48),
    "7d": Scale("7 days", "14d", "14d", 7_200, 84),
}


async def detail(
    connection: Connection, surveys: Surveys, pages: BudgetPages, name: str, span: Span, budget: str
) -> Detail:
    words, ring, longer_ring, step, steps = SPANS[span]
    condition = await examine(connection, name)
    budgets = await pages.budgets(condition, budget)
    info, seconds = condition.info, RINGS[ring][0]
    periods = (await read_timeline(connection, name, ring))[1] if condition.config else []
    marks = await read_marks(connection, name) if condition.config else []
    vitals = await read_vitals(connection, name)
    start = (int(vitals.now) // step - steps + 1) * step
    longer = (
        periods
        if longer_ring == ring or not periods
        else (await read_timeline(connection, name, longer_ring))[1]
    )
    before = [
        each.earned for each in longer if start - step * steps <= each.start <= start - RINGS[longer_ring][0]
    ]
    periods = [period for period in periods if period.start >= start]
    change = trend([period.earned for period in periods], before)
    span_lift, shift = await _lift_of_span(connection, condition, start, vitals.now)
    if any(condition.unnoted) and not vitals.has_learner:
        periods.append(Period(int(vitals.now) // seconds * seconds, *condition.unnoted))

    is_suspect = bool(condition.activity.missed_at) or "unknown" in troubles_of(condition, vitals.now)
    strays = await surveys.strays(name, is_suspect=is_suspect)
    offered_at = await last_offered(connection, condition)
    others = [*budget_states(budgets), await standing(connection, condition, vitals.now)]
    states = states_of(condition, vitals, strays, offered_at, others)
    figures = _figures(periods)
    actions, other = _actions(periods, figures)
    return Detail(
        name=name,
        policy=info.config["policy"]["kind"],
        config=info.config,
        now=vitals.now,
        span=span,
        start=start,
        step=step,
        state=states[0],
        states=states,
        headline=headline(words, span_lift, change, shift),
        verdict=verdict_of(condition),
        notes=notes(condition.lift) if condition.lift else [],
        lift=condition.lift,
        span_lift=span_lift,
        last_decision=last_decision(condition, vitals.now),
        last_reward=condition.activity.rewarded_at,
        pending=info.stats.pending,
        imported=condition.imported,
        crowded_features=condition.crowded_features,
        figures=figures,
        reward_before=change.before if change else None,
        points=_points(periods, step, [row.id for row in actions if row.id is not None]),
        actions=actions,
        other=other,
        events=event_rows(condition, periods),
        delays=delays_of(condition),
        budgets=budgets,
        marks=marks_of(marks, periods, start, seconds),
    )


async def _lift_of_span(
    connection: Connection, condition: Condition, start: int, now: float
) -> tuple[Lift | None, float]:
    """If more than a tenth of the span is waiting for rewards, it is moved back, by the seconds returned."""
    if not (whole := condition.lift):
        return None, 0
    shift = now - whole.until.timestamp() if whole.waiting and whole.until else 0
    shift *= shift > (now - start) / 10
    return await read_lift(connection, condition, LiftQuery(since=date_of(start - shift))), shift


def _figures(periods: list[Period]) -> Figures:
    def total(field: str) -> float:
        return float(sum(getattr(period, field) for period in periods))

    learned = round(total("learned") - total("imported"))
    earned = total("reward_sum") - total("imported_reward")
    if not learned and total("imported"):  # what is left is only rounding
        earned = 0.0
    baseline_learned, baseline_earned = total("baseline_learned"), total("baseline_reward")
    return Figures(
        decisions=round(total("decisions")),
        rewarded=round(total("rewarded")),
        refused=round(total("refused") + total("out_of_range")),
        learned=learned,
        reward_sum=earned,
        reward=_mean(earned, learned),
        policy_reward=_mean(earned - baseline_earned, learned - baseline_learned),
        baseline_reward=_mean(baseline_earned, baseline_learned),
        estimated_regret=total("estimated_regret") - total("imported_regret") if learned else 0.0,
        imported=round(total("imported")),
    )


def _points(periods: list[Period], step: int, actions: list[str]) -> list[Point]:
    points, regret = [], 0.0
    for number, grouped in groupby(periods, lambda period: period.start // step):
        group = list(grouped)
        figures = _figures(group)
        regret += figures.estimated_regret
        point = Point(**asdict(figures), start=number * step, cumulative_regret=regret)
        if last := next((each for each in reversed(group) if each.learned or each.reward_sum), None):
            point.lift = Band(*last.lift) if last.lift else None
            point.difference = Band(*last.difference) if last.difference else None
        if figures.decisions:
            shares = [sum(p.actions.get(action, 0) for p in group) / figures.decisions for action in actions]
            point.shares = [round(share, 6) for share in (*shares, max(1 - sum(shares), 0))]
        points.append(point)
    return points


def _actions(periods: list[Period], figures: Figures) -> tuple[list[ActionRow], ActionRow | None]:
    counts = Counter[str]()
    for period in periods:
        counts.update(period.actions)
    rows, earned_by_shown = [], 0.0
    for action, count in counts.most_common(SHOWN_ACTIONS):
        tallies = [period.tallies[action] for period in periods if action in period.tallies]
        learned, earned = sum(tally[1] for tally in tallies), sum(tally[2] for tally in tallies)
        share = count / (figures.decisions or 1)
        rows.append(ActionRow(action, round(count), share, round(learned), _mean(earned, learned)))
        earned_by_shown += earned
    rest = figures.decisions - sum(counts[row.id] for row in rows if row.id is not None)
    if round(rest) <= 0:
        return rows, None
    learned = max(figures.learned - sum(row.learned for row in rows), 0)
    reward = _mean(figures.reward_sum - earned_by_shown, learned)
    return rows, ActionRow(None, round(rest), rest / figures.decisions, learned, reward)


def _mean(total: float, count: float) -> float | None:
    return total / count if count > 0 else None
