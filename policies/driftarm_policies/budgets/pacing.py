"""Shadow prices, by dual mirror descent (Balseiro, Lu and Mirrokni 2020).

A policy takes the action with the most reward, less the price of what it spends. After each round,

    price <- max(0, price + step * (spend - plan)),    step = STEP * break-even price / sqrt(left * size)

where `size` is what one use of the budget costs. That is the paper's step of 1 / sqrt(T), in the budget's own
units, so there is nothing to tune. We depart from the paper in four ways. The plan is what is left, spread
over the traffic that is left, so a changed amount or a wrong forecast is made up for. The spend is the one
that the model expects, which is known at once and has no noise. The steps of many rounds are taken together,
when the budget is next offered. And a period starts from the last one's usual price.
"""

import math
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh32_intdigest

from driftarm_policies.api.budgets import Budget
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.budgets.accounts import ALL, POLICY, Account
from driftarm_policies.budgets.holds import Cohort, held, open_cohorts
from driftarm_policies.budgets.periods import HOUR, period_at
from driftarm_policies.budgets.traffic import DailyPattern
from driftarm_policies.join.delays import Delays
from driftarm_policies.join.record import Rules
from driftarm_policies.maths.golden import golden_fraction

STEP = 0.1
LEAST_LEFT = 0.05  # of the amount, which bounds the step
CEILING = 2  # times the break-even price. Nothing is bought there, and a higher price is slow to fall.
QUOTES_A_PERIOD = 300
HISTORY_POINTS = 48  # in a period, for the dashboard
ROUNDING = 2e-15  # of the amount, by which floating point may misjudge what is left


class Review(Struct, array_like=True, gc=False):
    """A budget's pacing, as it was last worked out. It is stored with a use."""

    time: float
    price: float = 0.0
    usual_price: float = 0.0
    used: float = 0.0  # by the policy, up to then
    expected: tuple[float, float, float] = (0.0, 0.0, 0.0)  # the account's, then
    cohorts: list[Cohort] = []
    history: list[tuple[float, float]] = []  # times in this period, and what had been spent


class Outlook(NamedTuple):
    """What pacing needs to know of the bandit."""

    rules: Rules
    delays: Delays
    pattern: DailyPattern


class Quote(Struct, gc=False):
    """The terms on which a budget can be used just now."""

    budget: Budget
    account: Account
    review: Review
    start: float  # of its period
    end: float
    rules: Rules
    event: int | None = None  # the place in those of the event that is charged, unless decisions are
    # For each unit of `spend`, a use is expected to cost the first times its reward, plus the second.
    per_reward: float = 0.0
    per_decision: float = 1.0
    held: float = 0.0
    room: list[float] = []  # for all, and for each group
    leeway: float = math.inf  # the spending that moves its price by `STEP` of the break-even one

    @property
    def good_until(self) -> float:
        """If it is not used, and has room. Its price falls only slowly."""
        now, span = self.review.time, self.end - max(self.start, self.account.opened)
        return min(now + span / QUOTES_A_PERIOD, self.end) if now < self.end else math.inf

    @property
    def rounding(self) -> float:
        """The part of one use added to the policy's share before rounding. The baseline's has the rest.

        It moves by the golden ratio each period, so that a share of under one use is had in some periods.
        """
        periods = self.start / (self.end - self.start) if self.budget.period else 0.0
        return (xxh32_intdigest(self.budget.id.encode()) / 2**32 + golden_fraction(periods)) % 1

    @property
    def has_lost_event(self) -> bool:
        """Whether the bandit's events have changed, so that it no longer has the one to be charged."""
        return self.event is None and self.budget.charge == "reward"


def quote(
    budget: Budget, account: Account | None, last: Review | None, outlook: Outlook, now: float
) -> Quote:
    """It changes none of its arguments."""
    start, end = period_at(budget, now)
    account = replace(account) if account else Account(now, now, start)
    account.renew(start)
    if not last or last.time < start:
        usual = last.usual_price if last else 0.0
        last = Review(start if last else now, usual, usual)

    review, amount = Review(now), budget.amount * (1 + ROUNDING) if now < end else 0.0
    quoted = Quote(budget, account, review, start, end, outlook.rules)
    quoted.room, review.used = [amount - spent for spent in account.spent], account.spent[POLICY]
    for place, event in enumerate(outlook.rules.events if budget.charge == "reward" else ()):
        if event.name == budget.event:
            quoted.event, review.used = place, account.expected[POLICY]
            _hold_back(quoted, last, _expect_charges(quoted, place, outlook.delays))
    if now < end < math.inf:
        _move_price(quoted, last, outlook.pattern)
    review.history = _history(quoted, last)
    return quoted


def check_event(budget: Budget, rules: Rules) -> None:
    names = [event.name for event in rules.events]
    if budget.charge == "reward" and budget.event not in names:
        known = (
            f"one of this bandit's: {', '.join(map(repr, names))}"
            if names[0]
            else "left out, since this bandit has none"
        )
        message = f"The budget {budget.id!r} is charged on rewards, so its `event` must be {known}."
        raise InvalidInput(message, code="unknown_event")


def _move_price(quoted: Quote, last: Review, pattern: DailyPattern) -> None:
    budget, account, review = quoted.budget, quoted.account, quoted.review
    spend = review.used - last.used
    left = max(quoted.room[POLICY] + spend - account.spend, 0.0)  # it stops once it cannot pay for one more
    plan = left * pattern.share(budget.timezone, min(last.time, review.time), review.time, quoted.end)
    quoted.leeway = math.sqrt(max(left, LEAST_LEFT * budget.amount) * account.size)
    price = last.price + STEP * account.break_even / (quoted.leeway or math.inf) * (spend - plan)
    review.price = min(max(price, 0.0), CEILING * account.break_even)
    # The last hours of a period use up what happens to be left, at prices that say little about the next.
    weight = min(2 * plan / (budget.amount or math.inf), 1.0)
    review.usual_price = last.usual_price + weight * (review.price - last.usual_price)


def _expect_charges(quoted: Quote, place: int, delays: Delays) -> list[float]:
    """Set what a use is expected to cost, and return the quantiles of its charge's delay.

    The model and the bandit's delays speak for the leading event. Of any other, there is only the account.
    """
    event, account = quoted.rules.events[place], quoted.account
    # With nothing to go by, a budget is held for up to an hour. A week's window must not stop it for a week.
    delay = account.delay if account.reports else min(event.window, HOUR)
    if (event.name or "") == delays.leading and event.worth > 0:
        quoted.per_reward, quoted.per_decision = delays.leading_share / event.worth, 0.0
        return delays.curve.quantiles or [delay]
    if account.reports and account.given:
        answered = account.given * (1 - delay / max(quoted.review.time - account.opened, delay, 1e-9))
        mean_spend = account.given / account.uses
        quoted.per_decision = (account.charged + mean_spend) / (answered + mean_spend)
    return [delay]


def _hold_back(quoted: Quote, last: Review, delays: list[float]) -> None:
    """Conversions are counts, so one deviation more is held, by the square root of their number."""
    account, review = quoted.account, quoted.review
    whole, policy, baseline = account.expected
    review.expected, (then, policy_then, baseline_then) = (whole, policy, baseline), last.expected
    newest = account.last, whole - then, policy - policy_then, baseline - baseline_then
    review.cohorts = open_cohorts([*last.cohorts, newest], delays, review.time)
    if review.cohorts:
        holds = held(review.cohorts, delays, review.time)
        quoted.held, margin = holds[ALL], min(math.sqrt(holds[ALL] * account.spend), holds[ALL])
        margin *= bool(account.reports)  # before any, each is held as if it were sure to convert
        quoted.room = [room - hold - margin for room, hold in zip(quoted.room, holds, strict=True)]


def _history(quoted: Quote, last: Review) -> list[tuple[float, float]]:
    now, points = quoted.review.time, last.history
    span = (quoted.end if quoted.end < math.inf else now) - max(quoted.start, quoted.account.opened)
    if points and now - points[-1][0] <= span / HISTORY_POINTS:
        return points
    # The span of a budget that has no end keeps growing, so its earlier points are thinned.
    return [*(points[::2] if len(points) > 2 * HISTORY_POINTS else points), (now, quoted.account.spent[ALL])]
