"""The one path from a request to a decision, for the service and the in-process bandit alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from driftarm_policies.api.budgets import Ineligible
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import DecideRequest, Decision, SlotDecision
from driftarm_policies.api.values import ActionValue, action_key
from driftarm_policies.budgets.eligibility import Eligibility, Ledger
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.choosing import Override, check_offer
from driftarm_policies.engine.constraining import Given, Withheld, choose_eligible
from driftarm_policies.engine.pages import fill_page
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.engine.unit_shares import short_hash
from driftarm_policies.join.record import Record, Rules, Trial
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.model.reward_model import Forecast
from driftarm_policies.offers.catalogue import filled_in
from driftarm_policies.offers.conditions import ACTION_SET
from driftarm_policies.offers.fingerprints import fingerprint
from driftarm_policies.offers.offer import Offer
from driftarm_policies.offers.reading import FlatAction, read_offer
from driftarm_policies.offers.slots import Page
from driftarm_policies.offers.terms import Terms
from driftarm_policies.rollout.groups import Assignment, assign, place_of, salted
from driftarm_policies.rollout.state import Rollout

Result = TypeVar("Result")


class Stuck(Struct, array_like=True, gc=False):
    """What a sticky key got, in each slot. Its repeats stay in that group, unless the share goes to 0."""

    actions: list[ActionValue]
    probabilities: list[float]  # a repeat reports 1, but is weighted in learning as the first was
    assignments: list[Assignment]  # none, if the request had no baseline
    # The first decision's, if that is known. Its repeats are learned as amendments to it.
    trial: Trial | None = None
    tickets: list[Ticket] = []
    context: Terms = []
    unit: int | None = None  # its place, so that erasing it finds this


class Decided(Struct, gc=False):
    """A decision, and what its caller is to store."""

    offer: Offer
    record: Record
    stuck: Stuck | None  # what the request's sticky key is to get from now on, if that has changed
    eligibility: Eligibility | None = None  # what it draws on, and relies on, if any action has conditions


class Declined(Struct, gc=False):
    """No action is eligible, so there is nothing to record."""

    offer: Offer
    ineligible: dict[str, Ineligible]
    version: int
    slots: list[str]
    assignment: Assignment | None
    eligibility: Eligibility | None

    def decision(self, decision_id: str) -> Decision:
        return Decision.of_nothing(
            decision_id,
            self.version,
            probabilities=[0.0] * len(self.offer.actions) if self.offer.form == "list" else [],
            group=self.assignment.group if self.assignment else None,
            slots=[SlotDecision(slot, None, 0.0) for slot in self.slots] or None,
            ineligible=self.ineligible,
        )


class Inquiry(Struct, gc=False):
    """A request, and what its caller has fetched for it."""

    request: DecideRequest
    stored: Mapping[str, FlatAction | None] | None  # the offered actions that are in the catalogue
    stuck: Stuck | None  # what its sticky key got
    ledger: Ledger | None  # if any action has conditions
    # It is given the request's fingerprint, so that a retry can be drawn as its first try was.
    generator_for: Callable[[int], np.random.Generator]


class _Read(Struct, gc=False):
    offer: Offer
    page: Page | None
    fingerprint: int
    forecast: Forecast | None = None


class Decider(Struct, gc=False):
    """It is pure: what it needs from a store is passed in, and what it wants stored is returned."""

    config: BanditConfig
    snapshot: Snapshot[Any]
    rollout: Rollout

    def decide(self, inquiry: Inquiry) -> Decided | Declined:
        [result] = self.decide_all([inquiry])
        if isinstance(result, InvalidInput):
            raise result
        return result

    def decide_all(self, inquiries: Sequence[Inquiry]) -> list[Decided | Declined | InvalidInput]:
        """Each step is taken for all before the next, so its code stays in the processor's caches.

        No result depends on the other requests.
        """
        reads = [_unless_refused(self._read, inquiry) for inquiry in inquiries]
        if self.config.policy.decides_by_model:
            whole = [read for read in reads if isinstance(read, _Read) and not read.page]
            forecasts = self.snapshot.model.forecast_all([read.offer.description for read in whole])
            for read, forecast in zip(whole, forecasts, strict=True):
                read.forecast = forecast
        return [
            _unless_refused(self._decide, inquiry, read) if isinstance(read, _Read) else read
            for inquiry, read in zip(inquiries, reads, strict=True)
        ]

    def _read(self, inquiry: Inquiry) -> _Read:
        request = inquiry.request
        offer = read_offer(filled := filled_in(request, inquiry.stored, stand_ins=inquiry.ledger is not None))
        page = Page(request, offer) if request.slots else None
        check_offer(self.config.policy, self.snapshot, offer)
        return _Read(offer, page, fingerprint(request, offer if filled is request else None))

    def _decide(self, inquiry: Inquiry, read: _Read) -> Decided | Declined:
        request, stuck, ledger = inquiry.request, inquiry.stuck, inquiry.ledger
        offer, page, rng = read.offer, read.page, inquiry.generator_for(read.fingerprint)
        if stuck and (self._has_stopped(stuck) or not _can_repeat(stuck, offer, page, ledger)):
            stuck = None
        overrides, assignments = self._assign(request, stuck, rng)
        assignment = assignments[0] if assignments else None
        eligibility = Eligibility(ledger, assignment) if ledger else None
        if isinstance(given := self._choose(read, overrides, eligibility, rng), Withheld):
            slots = [place.id for place in page.places] if page else []
            version = self.snapshot.counters.version
            return Declined(offer, given.ineligible, version, slots, assignment, eligibility)
        draw, tickets = given[0].draw, [each.ticket for each in given]

        context, trial = page.named.context if page else [], None
        if stuck:
            tickets, trial = _repeated(stuck, tickets), stuck.trial
            context = stuck.context if trial else context
        elif request.sticky is not None and not draw.all_slots:  # a page with gaps is filled afresh each time
            trial = Trial(int(rng.integers(2**63)), self.config.sticky_seconds)
        differs = bool(draw.all_slots) or True in [each.differs for each in given]
        for each, ticket, assignment in zip(given, tickets, assignments, strict=False):
            if not stuck:
                assignment.agreement, assignment.differs = each.agreement, differs
            ticket.assignment, draw.group = assignment, assignment.group

        if request.unit is not None:
            unit = short_hash(request.unit, self.rollout.salt)
            for ticket in tickets:
                ticket.unit = unit

        record = Record(
            read.fingerprint, self._rules(offer), draw, [*tickets], context, request.deferred, trial
        )
        if (delays := self.snapshot.delays).curve.write_offs and record.rules.default_reward is not None:
            record.expects_silence, record.waiting = True, delays.waiting_events(record)
        if eligibility:
            draw.ineligible = [each.ineligible for each in given]
            record.charges = [each.charge for each in given] if eligibility.uses else []
        if stuck or not trial:
            return Decided(offer, record, None, eligibility)
        firsts = [replace(each, sampled_offer=None, assignment=None) for each in tickets]
        probabilities = [each.probability for each in tickets]
        stuck = Stuck(draw.actions, probabilities, assignments, trial, firsts, context)
        if request.unit is not None:
            stuck.unit = place_of(salted(request.unit, self.rollout.salt))
        return Decided(offer, record, stuck, eligibility)

    def _has_stopped(self, stuck: Stuck) -> bool:
        """A share of 0 is an emergency stop, which no action of the policy's outlasts."""
        is_baseline = bool(stuck.assignments) and stuck.assignments[0].group == "baseline"
        return not (is_baseline or self.rollout.share(self.config.rollout))

    def _assign(
        self, request: DecideRequest, stuck: Stuck | None, rng: np.random.Generator
    ) -> tuple[list[Override], list[Assignment]]:
        """For each slot, any action that may be taken in place of the policy's; and the unit's group."""
        rollout, epoch = self.rollout, self.rollout.epoch
        if request.baseline is None and self.config.rollout.needs_baseline:
            raise InvalidInput(
                "This bandit has a `rollout`, so the request needs a `baseline`: the action that you would "
                "take without it.",
                code="baseline_required",
            )
        if stuck:
            overrides = [Override(action, 0.0, applies=True) for action in stuck.actions]
            return overrides, [replace(each, epoch=epoch) for each in stuck.assignments]
        if request.baseline is None:
            return [], []
        assigned = assign(request, rollout.salt, rollout.share(self.config.rollout), epoch, rng)
        baselines: Any = request.baseline if request.slots else [request.baseline]
        overrides = [Override(each, assigned.share, assigned.group == "baseline") for each in baselines]
        return overrides, [replace(assigned) for _ in baselines]

    def _choose(
        self,
        read: _Read,
        overrides: list[Override],
        eligibility: Eligibility | None,
        rng: np.random.Generator,
    ) -> list[Given] | Withheld:
        if read.page:
            return fill_page(self.config, self.snapshot, read.page, overrides, eligibility, rng)
        override = overrides[0] if overrides else None
        given = choose_eligible(
            self.config, self.snapshot, read.offer, rng, override, eligibility, read.forecast
        )
        return given if isinstance(given, Withheld) else [given]

    def _rules(self, offer: Offer) -> Rules:
        rules = self.config.rules
        return rules if offer.payoffs is None else replace(rules, bounds=self.config.reward_bounds(offer))


def _unless_refused(step: Callable[..., Result], *arguments: object) -> Result | InvalidInput:
    try:
        return step(*arguments)
    except InvalidInput as refusal:
        return refusal


def _repeated(stuck: Stuck, tickets: list[Ticket]) -> list[Ticket]:
    """A repeat is learned with the first decision's features, and earns by its own payoff."""
    return [
        replace(first, probability=probability, payoff=own.payoff)
        for first, probability, own in zip(
            stuck.tickets or tickets, stuck.probabilities, tickets, strict=True
        )
    ]


def _can_repeat(stuck: Stuck, offer: Offer, page: Page | None, ledger: Ledger | None) -> bool:
    """Whether its actions are still offered, and still eligible. A shadow price does not change them."""
    keys = [action_key(action) if offer.form == "list" else ACTION_SET for action in stuck.actions]
    if not (page.fits(keys) if page else len(keys) == 1 and offer.find(stuck.actions[0])):
        return False
    return not ledger or Eligibility(ledger, stuck.assignments[0] if stuck.assignments else None).give_all(
        keys
    )
