"""Whether a policy is behind its baseline. What a rollback has undone is not held against it."""

from contextlib import suppress

from driftarm.bandits.describing import Condition
from driftarm.bandits.formats import Unreadable
from driftarm.dashboard.schema import State
from driftarm.dashboard.verdict import ago, finding, verdict
from driftarm.lift.stored import read_lift
from driftarm.redis.connection import Connection
from driftarm_policies.api.errors import NotFound
from driftarm_policies.api.lift import Lift, LiftQuery
from driftarm_policies.api.values import date_of


async def standing(connection: Connection, condition: Condition, now: float) -> State | None:
    """There is nothing to say unless the whole measurement shows a loss."""
    if not ((whole := condition.lift) and _is_behind(whole)):
        return None
    rolled_back_at = condition.rolled_back_at
    if rolled_back_at and not (whole.since and whole.since.timestamp() > rolled_back_at):
        with suppress(NotFound, Unreadable):  # one bandit must not fail a list of them
            since = await read_lift(connection, condition, LiftQuery(since=date_of(rolled_back_at)))
            return _after_rollback(since, ago(rolled_back_at, now))
    return State(
        "losing", "warning", "Behind the baseline", f"{verdict(whole)} Lower the share, or roll back."
    )


def _after_rollback(lift: Lift, when: str) -> State:
    earned = finding(lift)
    found = f"the policy has earned {earned}" if earned else "too few rewards have come to tell how it does"
    cause = f"Since the rollback {when}, {found}."
    if _is_behind(lift):
        advice = "Lower the share, or roll back further."
        return State("losing", "warning", "Behind the baseline", f"{cause} {advice}")
    label = "Recovered" if (lift.difference_low or 0) > 0 else "Rolled back"
    advice = "The overall lift counts the loss before that, until you reset it."
    return State("rolled_back", "info", label, f"{cause} {advice}")


def _is_behind(lift: Lift) -> bool:
    return lift.share > 0 and lift.difference_high is not None and lift.difference_high < 0
