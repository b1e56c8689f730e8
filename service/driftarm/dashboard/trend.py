"""Whether a bandit is earning more than before: than its baseline, and than it did in the span before."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from driftarm.dashboard.verdict import amount, duration, finding, percent, why_unknown
from driftarm.timeline.periods import Activity, Earned
from driftarm_policies.api.lift import Lift

DAY = 86_400
DEVIATIONS = 3.5  # wide, since this is looked at without end, and a unit's decisions go together
LEAST_DECISIONS = 30
LEAST_USUAL_DAYS = 2
BAD_DAY = 1 / 3  # less than usual. A weekend is seldom so far below its week.


class Trend(NamedTuple):
    """In reward per decision."""

    now: float
    before: float
    is_clear: bool

    @property
    def words(self) -> str:
        gap = abs(self.now - self.before)
        size = percent(gap / self.before) if self.before > 0 else amount(gap)
        return f"{size} {'higher' if self.now > self.before else 'lower'}"


def trend(now: Iterable[Earned], before: Iterable[Earned]) -> Trend | None:
    means, variance = [], 0.0
    for stretches in (list(now), list(before)):
        if (count := sum(each.decisions for each in stretches)) < LEAST_DECISIONS:
            return None
        means.append(mean := sum(each.reward for each in stretches) / count)
        variance += max(sum(each.squares for each in stretches) / count - mean**2, 0) / count
    gap = abs(means[0] - means[1])
    return Trend(means[0], means[1], gap > DEVIATIONS * math.sqrt(variance) + 1e-3 * abs(means[1]))


def last_day(activity: Activity, now: float) -> list[Earned]:
    return [each for each in activity.earned if each.start >= now - DAY]


def bad_day(activity: Activity, now: float) -> Trend | None:
    """The last day against the week before it, if it has been much worse."""
    day = last_day(activity, now)
    week = [each for each in activity.earned if now - 8 * DAY <= each.start < now - DAY]
    if not (week and week[0].start <= now - (1 + LEAST_USUAL_DAYS) * DAY and (found := trend(day, week))):
        return None
    return found if found.is_clear and found.before - found.now > BAD_DAY * abs(found.before) else None


def headline(span: str, lift: Lift | None, found: Trend | None, shift: float) -> str:
    """The `lift` is of a span as long, but so many seconds earlier if `shift` is not 0."""
    if not found:
        change = f"there are too few rewards to compare it with the {span} before"
    elif found.is_clear:
        change = f"reward per decision was {found.words} than in the {span} before"
    else:
        change = f"reward per decision was about the same as in the {span} before"
    if not lift:
        return f"In the last {span}, {change}."
    if not (earned := finding(lift)):
        return f"In the last {span}, {change}, and lift is not known: {why_unknown(lift)}."
    if shift:
        when = f"in the {span} up to {duration(shift)} ago, the latest whose rewards are all in"
        return f"In the last {span}, {change}; {when}, the policy earned {earned}."
    return f"In the last {span}, the policy earned {earned}, and {change}."
