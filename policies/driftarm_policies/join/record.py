"""The record of a decision, and the outcomes that are kept beside it.

A record is made once, by the `Decider`. All that happens to the decision afterwards is a list of outcomes,
which only grows. `reducer.py` says what they add up to.
"""

from collections.abc import Mapping
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from driftarm_policies.api.budgets import Ineligible
from driftarm_policies.api.explanations import Explanation
from driftarm_policies.api.messages import Decision, Group, SlotDecision
from driftarm_policies.api.settings import EventSettings, RewardRules
from driftarm_policies.api.values import ActionValue
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.offers.terms import Terms
from driftarm_policies.rollout.groups import Assignment
from driftarm_policies.rollout.observations import REWARD, Visit

RECORD_FORMAT = 3
_UNNAMED = {None: EventSettings()}


class FilledSlot(Struct, frozen=True, gc=False):
    id: str
    action: str
    probability: float


class Draw(Struct, array_like=True, gc=False):
    """A decision without its id, which only the caller knows."""

    action: ActionValue
    probability: float
    probabilities: list[float]
    version: int
    support: list[Any] | None = None
    group: Group | None = None
    slots: list[FilledSlot] | None = None
    ineligible: list[dict[str, Ineligible]] = []  # for each of those, if any action has conditions
    all_slots: list[str] = []  # their ids, if some are empty
    exploring: bool | None = None  # whether the action was not thought best, if the policy says which is

    @property
    def actions(self) -> list[ActionValue]:
        return [slot.action for slot in self.slots] if self.slots else [self.action]

    def decision(
        self, decision_id: str, *, recorded: bool, explanation: Explanation | None = None
    ) -> Decision:
        return Decision(
            id=decision_id,
            action=self.action,
            probability=self.probability,
            probabilities=self.probabilities,
            version=self.version,
            recorded=recorded,
            support=self.support,
            group=self.group,
            slots=self._every_slot() if self.slots else None,
            ineligible=self.ineligible[0] or None if self.ineligible else None,
            explanation=explanation,
        )

    def _every_slot(self) -> list[SlotDecision]:
        filled = {each.id: SlotDecision(each.id, each.action, each.probability) for each in self.slots or ()}
        return [filled.get(slot) or SlotDecision(slot, None, 0.0) for slot in self.all_slots or filled]


class Event(Struct, array_like=True, frozen=True, gc=False):
    """A kind of reward. A bandit that names none has one, with no name and a worth of 1."""

    name: str | None
    worth: float
    window: float  # in seconds
    sums: bool


class Rules(Struct, array_like=True, frozen=True, gc=False):
    """The rules for a decision's rewards. It keeps those that it was made under."""

    events: tuple[Event, ...]
    window: float  # the longest of the events'
    default_reward: float | None  # what silence earns. If None, a silent decision is skipped.
    bounds: tuple[float, float] | None

    @property
    def sums(self) -> bool:
        return True in [event.sums for event in self.events]

    def visit(self, assignment: Assignment | None, decisions: int, time: float = 0.0) -> Visit | None:
        """What the measurement of lift is told of a request, if anything."""
        if not (assignment and assignment.is_split):
            return None
        windows = {event.name: event.window for event in self.events if event.name}
        return Visit(time, assignment, decisions, {REWARD: self.window, **windows})

    @classmethod
    def of(cls, rules: RewardRules, bounds: tuple[float, float] | None = None) -> Self:
        named: Mapping[Any, EventSettings] = rules.events or _UNNAMED
        events = [
            Event(
                name,
                event.worth,
                event.window_seconds or rules.window_seconds,
                (event.aggregation or rules.aggregation) == "sum",
            )
            for name, event in named.items()
        ]
        return cls(tuple(events), max([event.window for event in events]), rules.default_reward, bounds)


class Trial(Struct, array_like=True, frozen=True, gc=False):
    """A sticky key's first decision and its repeats, which are learned as one."""

    id: int
    lasts: float  # the seconds for which a repeat may follow

    def key(self, slot: int) -> bytes:
        """Under which the total that a slot has earned is kept."""
        return b"%x/%d" % (self.id, slot)


class Charge(Struct, array_like=True, gc=False):
    """The terms on which an action draws on its budget."""

    budget: str
    spend: float
    event: int | None  # the place in the rules of the event that is charged for. If None, the decision is.
    period: float  # when the period began in which it was made, and to which it is charged
    policy_weight: float = 1.0  # what it counts for in each group's account
    baseline_weight: float = 1.0


class Record(Struct, tag=RECORD_FORMAT, array_like=True, gc=False):
    """A decision without slots is its own only slot."""

    fingerprint: int | None  # of the request. If it is not known, any request with this id is a retry.
    rules: Rules
    draw: Draw
    tickets: list[Ticket | None]  # for each slot, until nothing more can be learned from it
    context: Terms  # a page's, which is left out of its tickets so that it is kept only once
    deferred: bool
    trial: Trial | None = None
    # If so, no reward is final before the window closes. Or else the log would have the successes first.
    expects_silence: bool = False
    waiting: tuple[int, ...] = ()  # the events whose rewards alone do not teach it before its write-off
    charges: list[Charge | None] = []  # for each slot, if any draws on a budget

    @property
    def assignment(self) -> Assignment | None:
        """The decision's group, if it had a baseline and is not yet settled."""
        return next((ticket.assignment for ticket in self.tickets if ticket), None)

    def visit(self, time: float = 0.0) -> Visit | None:
        return self.rules.visit(self.assignment, len(self.tickets), time)

    def ticket(self, slot: int) -> Ticket:
        ticket = self.tickets[slot]
        assert ticket, "a slot that is settled teaches no more"
        return ticket.in_context(self.context)

    def spent(self, *, is_closed: bool) -> Self:
        """What is still needed once every slot is settled. An open decision must answer a retry in full."""
        draw = replace(self.draw, probabilities=[], support=None, ineligible=[]) if is_closed else self.draw
        return replace(self, draw=draw, tickets=[None] * len(self.tickets), context=[])


class Reward(Struct, tag=0, array_like=True, frozen=True, gc=False):
    slot: int
    value: float
    id: str | None
    event: int = 0  # its place in the rules


class Mismatch(Struct, tag=1, array_like=True, frozen=True, gc=False):
    """The caller showed another action than the one chosen, or cancelled the decision."""

    slot: int


class Activation(Struct, tag=2, array_like=True, frozen=True, gc=False):
    pass


class Close(Struct, tag=3, array_like=True, frozen=True, gc=False):
    """The window has ended. It is an outcome, so that a default reward is given only once."""


class WriteOff(Struct, tag=4, array_like=True, frozen=True, gc=False):
    """Silence has lasted long enough to be learned, though a reward may yet come."""


Outcome = Reward | Mismatch | Activation | Close | WriteOff
