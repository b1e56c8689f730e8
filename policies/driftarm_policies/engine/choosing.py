"""Choosing one action: from a snapshot and an offer to a draw and its ticket. It changes no state."""

from typing import Any

import numpy as np
from msgspec import Struct

from driftarm_policies.algorithms.base import Component, ExpertRound, Policy, PolicyInput
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.values import ActionValue
from driftarm_policies.arrays import Array, uniform
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.drawing import MAX_SUPPORT_NUMBERS, draw_action, draw_point, mass_at
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.join.record import Draw
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.maths.regions import Box, Ellipsoid
from driftarm_policies.model.regret import SampledOffer
from driftarm_policies.model.reward_model import Forecast
from driftarm_policies.offers.forms import Named, VectorChoice
from driftarm_policies.offers.logged import LoggedDecision
from driftarm_policies.offers.offer import Offer, check_vector_length
from driftarm_policies.offers.terms import size_of

SAMPLING_RATE = 1 / 20
ON_DRIFT_SAMPLING_RATE = 1 / 4  # where restarts depend on the sampled offers
FULLY_SAMPLED_ROUNDS = 32  # a new block loses most, so its first decisions are all sampled
LARGE_OFFER_BYTES = 64 * 2**10  # a larger offer is sampled more rarely, in proportion
MAX_SAMPLED_BYTES = 2 * 2**20  # and one larger than this never is, which bounds a ticket
MAX_SAMPLED_FEATURES = 25_000  # nor is one with more, since its estimate takes several forecasts


class Override(Struct, gc=False):
    """An offered action that is taken in place of the policy's, in all but `share` of such decisions."""

    action: ActionValue
    share: float
    applies: bool  # to this decision
    agreement: float = 0.0  # `choose` sets it to the policy's own probability of that action
    differs: bool = True  # and this to whether the policy drew another


class Shortlist(Struct, gc=False):
    """What the policy chooses from: the eligible actions, with payoffs net of any shadow prices."""

    offer: Offer
    forecast: Forecast | None = None  # if it has been made already
    costs: Array | None = None
    kept: list[int] | None = None  # their places in the whole offer, unless they are all of it

    def spread(self, component: Component, count: int) -> Component:
        """Over the whole offer."""
        assert isinstance(component.distribution, np.ndarray), "only a list of actions is cut short"
        masses = np.zeros(count)
        masses[self.kept] = component.distribution
        return Component(masses, component.weight, component.attribution)


def choose(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    offer: Offer,
    rng: np.random.Generator,
    override: Override | None = None,
    *,
    stands_for: int = 1,
    shortlist: Shortlist | None = None,
) -> tuple[Draw, Ticket]:
    """The offer has passed `check_offer`. In the estimate of regret, it `stands_for` this many decisions."""
    shortlist = shortlist or Shortlist(offer)
    components, kept = _mixture(config, snapshot, shortlist), shortlist.kept
    worth = components[0].worth
    if kept:
        components = [shortlist.spread(each, len(offer.actions)) for each in components]
    if offer.region:
        attribution, point, probability, support = draw_point(components, rng)
        listed, index, play = offer.at(point[None]), 0, point[None]
        draw = Draw(listed.actions[0], probability, [], snapshot.counters.version)
        if support and support.points.size <= MAX_SUPPORT_NUMBERS:
            draw.support, draw.probabilities = support.points.tolist(), support.probabilities.tolist()
    else:
        attribution, index, play = draw_action(components, rng)
        listed, masses = offer, play.tolist()
        draw = Draw(offer.actions[index], masses[index], masses, snapshot.counters.version)
        draw.support = None if offer.form == "list" else list(offer.actions)
        if worth is not None:
            draw.exploring = bool(worth[kept.index(index) if kept else index] < worth[worth.argmax()])
    if override:
        fixed = _mix_in(override, draw, offer, components)
        if override.applies:
            attribution, (listed, index), draw.exploring = None, fixed, False

    ticket = _ticket(config, snapshot, offer, listed, index, draw.probability, rng)
    ticket.attribution, ticket.version = attribution, draw.version
    if kept:
        play = play[kept]
        if (heard := ticket.expert_round) and shortlist.offer.advice and index in kept:
            heard.advice, heard.chosen = shortlist.offer.advice, kept.index(index)
    if stands_for and (sampled := _sampled_offer(config, snapshot, shortlist, play, rng.random())):
        ticket.sampled_offer, sampled.weight = sampled, sampled.weight * stands_for
    return draw, ticket


def _mix_in(override: Override, draw: Draw, offer: Offer, components: list[Component]) -> tuple[Offer, int]:
    """Make `draw` report the marginal over both. Returns an offer that lists the action, and its place."""
    found, share = offer.find(override.action), override.share
    assert found, "it was checked when the request was read"
    action, place = found[0].actions[found[1]], found[1]
    override.agreement = mass_at(components, np.array(action)) if offer.region else draw.probabilities[place]
    if offer.region and draw.support is not None:
        if action not in draw.support:
            draw.support, draw.probabilities = [*draw.support, action], [*draw.probabilities, 0.0]
        place = draw.support.index(action)
    mass = min(share * override.agreement + (1 - share), 1.0)
    draw.probabilities = [mass if i == place else share * p for i, p in enumerate(draw.probabilities)]
    override.differs = draw.action != action
    draw.action = action if override.applies else draw.action
    draw.probability = mass if draw.action == action else share * draw.probability
    return found


def logged_ticket(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    offer: Offer,
    logged: LoggedDecision,
    rng: np.random.Generator,
) -> Ticket:
    """The ticket of a decision that some other policy made."""
    check_offer(config.policy, snapshot, offer)
    if (bounds := config.reward_bounds(offer)) and not bounds[0] <= logged.reward <= bounds[1]:
        raise InvalidInput(f"`reward` must be within [{bounds[0]:g}, {bounds[1]:g}].")
    probability = logged.probability or 1.0  # the policies that read it have refused a log without one
    return _ticket(config, snapshot, offer, *logged.find_action(offer), probability, rng)


def probabilities(config: BanditConfig, snapshot: Snapshot[Any], offer: Offer) -> Array:
    """What `choose` would draw from, for an offer that lists its actions."""
    check_offer(config.policy, snapshot, offer)
    total: Any = sum(
        part.weight * np.asarray(part.distribution) for part in _mixture(config, snapshot, Shortlist(offer))
    )
    return np.asarray(total, np.float64)


def _ticket(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    offer: Offer,
    listed: Offer,
    index: int,
    probability: float,
    rng: np.random.Generator,
) -> Ticket:
    """`listed` has the chosen action at `index`. It is `offer` itself, unless that has a region."""
    choice = listed.description.choose(index, rng)
    if isinstance(choice, VectorChoice) and isinstance(region := offer.region, (Box, Ellipsoid)):
        choice.summary = np.array([region.center - choice.raw_row[0], region.deviation])
    return Ticket(
        choice=choice,
        probability=probability,
        offered=len(offer.actions),
        block=snapshot.counters.block.number,
        payoff=None if listed.payoffs is None else float(listed.payoffs[index]),
        expert_round=_expert_round(config, offer, index),
    )


def check_offer(policy: Policy[Any], snapshot: Snapshot[Any], offer: Offer) -> None:
    policy.check(offer)
    check_vector_length(offer.vector_length, snapshot.counters.vector_length)


def _mixture(config: BanditConfig, snapshot: Snapshot[Any], shortlist: Shortlist) -> list[Component]:
    """The policy's components, and a uniform one for any floor."""
    policy, offer, costs = config.policy, shortlist.offer, shortlist.costs
    given = PolicyInput(
        offer,
        costs,
        snapshot.counters.block,
        lambda: shortlist.forecast or snapshot.model.forecast(offer.description),
        lambda: snapshot.scaler.arms(offer, costs, raw=policy.theory),
        config.frozen,
    )
    components = policy.distribution(snapshot.state, given)
    if offer.region and config.min_probability:
        raise InvalidInput(
            "This `action_set` has infinitely many actions, so they cannot each have `min_probability`. "
            "Set that to 0, or send a polytope or an interval with a `step`."
        )
    floor = min(1.0, config.min_probability * len(offer.actions))
    if not (floor := max(floor, policy.uniform_share(offer, snapshot.counters.version))):
        return components
    scaled = [Component(c.distribution, c.weight * (1 - floor), c.attribution, c.worth) for c in components]
    return [*scaled, Component(uniform(len(offer.actions)), floor, attribution=None)]


def _expert_round(config: BanditConfig, offer: Offer, index: int) -> ExpertRound | None:
    if offer.advice and (bounds := config.reward_bounds(offer)):
        stake = 1.0 if offer.payoffs is None else float(offer.payoffs.max())
        return ExpertRound(offer.advice, index, *bounds, stake)
    return None


def _sampled_offer(
    config: BanditConfig, snapshot: Snapshot[Any], shortlist: Shortlist, play: Array, chance: float
) -> SampledOffer | None:
    offer = shortlist.offer
    if chance < (rate := _sampling_rate(config, snapshot)) and _count_features(offer) <= MAX_SAMPLED_FEATURES:
        size = len(offer.packed(deferred=False))
        rate *= min(1.0, LARGE_OFFER_BYTES / size)
        if chance < rate and size <= MAX_SAMPLED_BYTES:
            return SampledOffer.of(offer, play, 1 / rate, shortlist.costs)
    return SampledOffer.of_ids(offer, play) if snapshot.model.counts_offered_ids else None


def _count_features(offer: Offer) -> int:
    return sum(map(size_of, offer.description.features)) if isinstance(offer.description, Named) else 0


def _sampling_rate(config: BanditConfig, snapshot: Snapshot[Any]) -> float:
    least = ON_DRIFT_SAMPLING_RATE if config.policy.restart.reason == "drift" else SAMPLING_RATE
    early = FULLY_SAMPLED_ROUNDS / (snapshot.counters.block.learned + 1)
    return min(early, 1.0) if early > least and snapshot.model.varied else least
