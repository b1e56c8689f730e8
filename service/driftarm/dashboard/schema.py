"""What the dashboard's data routes answer. Times are in seconds since 1970, by Redis's clock.

    GET /dashboard/whoami                    `Identity`; needs no key, and is 200 even for a wrong one
    GET /dashboard/bandits                   `Listing`
    GET /dashboard/bandits/{name}?span=10m   `Detail`; the spans are 10m, 6h, 1d and 7d
    DELETE /dashboard/notices/losses         Ends the notice that data was lost; needs an admin key

With `&budget=ID`, a `Detail` shows that budget in place of the usual few.

The routes of bandits need a read key, and are 503 while Redis is away.
"""

from typing import Any, Literal

from msgspec import Struct

from driftarm_policies.api.budgets import BudgetState, BudgetStatus
from driftarm_policies.api.lift import Lift

Span = Literal["10m", "6h", "1d", "7d"]
Level = Literal["error", "warning", "info", "ok"]  # the first two are trouble
Code = Literal[
    "damaged",
    "data_lost",
    "redis_full",
    "no_learner",
    "learner_behind",
    "rewards_out_of_range",
    "rewards_misdirected",
    "rewards_late",
    "rewards_unmatched",
    "rewards_stopped",
    "budget_unknown_event",
    "budget_early",
    "losing",
    "lift_warning",
    "guardrail",
    "bad_day",
    "crowded_features",
    "set_aside",
    "sampling",
    "silent",
    "frozen",
    "rolled_back",
    "new",
    "idle",
    "declining",
    "awaiting_rewards",
    "learning",
]


class Identity(Struct):
    keys: bool  # whether the service asks for keys at all
    kinds: list[str]  # of the key sent: admin, client or read; none if it is wrong or absent
    bandits: list[str] | None = None  # to which it is limited, if it is


class State(Struct):
    code: Code
    level: Level
    label: str  # a few words, such as "Learner behind"
    cause: str  # whole sentences: what was seen, and what to do


class TopAction(Struct):
    id: str
    share: float


class Row(Struct):
    name: str
    policy: str
    state: State  # the gravest
    verdict: str  # the lift in one sentence, or why it is not known
    decisions: int  # live ones, since it was created or reset
    rewarded: int  # those of them that got a reward
    reward: float | None  # the mean of those learned in the last day
    top_action: TopAction | None  # of about the latest thousand decisions
    share: float | None  # the policy's share of the traffic, if it has had a roll-out
    last_decision: float | None


class Listing(Struct):
    now: float
    service: list[State]  # what is wrong with the whole service, if anything
    bandits: list[Row]  # all that the key may see: by level, and then by name


class Figures(Struct, kw_only=True):
    """Of live decisions in some stretch of time. A reward or an amendment counts when it is learned."""

    decisions: int = 0
    rewarded: int = 0  # decisions that got their first reward
    refused: int = 0  # rewards that matched no open decision, or were out of range
    learned: int = 0  # decisions whose reward, or default reward, has been counted
    reward_sum: float = 0.0
    reward: float | None = None  # the mean over `learned`
    policy_reward: float | None = None  # the mean over those that were not in the baseline's group
    baseline_reward: float | None = None
    estimated_regret: float = 0.0
    imported: int = 0  # logged decisions from a warm start, which are in no other figure


class Band(Struct):
    estimate: float
    low: float
    high: float


class Point(Figures, kw_only=True):
    """The `step` seconds from `start`. The last may be unfinished."""

    start: int
    cumulative_regret: float = 0.0  # from the start of the span
    lift: Band | None = None  # as measured by then, since the last lift reset; 0.12 is 12%
    difference: Band | None = None  # the same, as reward per decision
    shares: list[float] = []  # of `Detail.actions`, in order, then of the other actions; none if no decisions


class ActionRow(Struct):
    id: str | None  # null for the other actions together
    decisions: int
    share: float
    learned: int
    reward: float | None  # the mean over `learned`


class EventRow(Struct):
    """An event counts when it comes, and a decision when it is shown. So a short span's rate may pass 1."""

    name: str
    worth: float | None  # null if the configuration no longer has it
    decisions: int  # those that first had it in the span
    total: float  # the sum of its rewards in the span, before their worth
    rate: float | None  # `decisions`, over those shown in the span
    overall_rate: float | None  # the same, since the bandit was created or reset


class Delays(Struct):
    """From a decision to its first reward of any worth, as the bandit has learned it, whatever the span."""

    quantiles: list[tuple[float, float]]  # a share of the rewards, and the seconds within which they come
    rewarded: float  # the share of decisions that ever get one. It errs high.
    window: float  # the longest, in seconds


class BudgetRow(BudgetStatus, kw_only=True):
    start: float  # of its period, or its first use if that is later
    end: float | None  # null for a mere limit
    spending: list[tuple[float, float]]  # times from `start` up to now, and what had been spent
    plan: list[tuple[float, float]]  # the same up to `end`, for what is planned


class Budgets(Struct, kw_only=True):
    count: int
    wanted: str  # the id that was asked for, if one was
    states: dict[BudgetState, int] = {}  # how many were in each, at `counted_at`
    counted_at: float | None = None  # null until they have all been read once
    shown: list[BudgetRow] = []  # a few, with those in trouble first; or the one wanted, if it exists
    damage: str | None = None


class Change(Struct):
    key: str  # such as rollout.share
    before: Any
    after: Any


class Mark(Struct):
    time: float
    kind: Literal["restart", "config", "rollback", "lift_reset"]
    reason: str  # one sentence
    changes: list[Change] = []
    checkpoint: float | None = None  # when a rollback's was taken, for the page to give in its reader's time


class Detail(Struct, kw_only=True):
    name: str
    policy: str
    config: dict[str, Any]
    now: float
    span: Span
    start: int  # of the span
    step: int
    state: State  # the first of `states`
    states: list[State]  # all that apply, gravest first
    headline: str  # the span, against the baseline and against the span before
    verdict: str  # this and the next two are of the whole measurement, whatever the span
    notes: list[str]  # how long it is likely to take, and how each guardrail stands
    lift: Lift | None
    span_lift: Lift | None
    last_decision: float | None
    last_reward: float | None
    pending: int  # the learner's backlog
    imported: int  # logged decisions learned since it was created or reset
    crowded_features: list[str]  # those that are not learned in full
    figures: Figures  # of the span
    reward_before: float | None  # the mean in the span before, if it had enough to compare
    points: list[Point]  # oldest first; a step in which nothing happened has none, and is a gap
    actions: list[ActionRow]  # the commonest in the span, commonest first
    other: ActionRow | None  # the rest, if there are any
    events: list[EventRow]  # those configured, and then any others that came in the span
    delays: Delays | None  # null until a few rewards have come
    budgets: Budgets | None  # null if it has none; each in its own period, whatever the span
    marks: list[Mark]  # in the span, oldest first
