"""Deciding: from a snapshot and an offer to an action and its ticket. It changes no state."""

from typing import Any

import numpy as np
from msgspec import Struct

from driftarm_policies.algorithms.base import Component, Counsel, Situation
from driftarm_policies.arrays import uniform
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.drawing import draw_action, draw_point
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.engine.ticket import Ticket
from driftarm_policies.features.choice import VectorChoice, choose
from driftarm_policies.maths.regions import Box, Ellipsoid
from driftarm_policies.model.appraisal import Glimpse
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.messages import Decision
from driftarm_policies.protocol.offer import Offer, wrong_vector_length
from driftarm_policies.protocol.values import ActionValue

GLIMPSE_RATE = 1 / 16
WATCHFUL_GLIMPSE_RATE = 1 / 4  # where restarts depend on glimpses
FIRST_GLIMPSES = 32  # a new block loses most, so its first decisions are all sampled
MAX_SUPPORT_NUMBERS = 20_000


class Draw(Struct, array_like=True, gc=False):
    """A decision, less what only the caller knows."""

    action: ActionValue
    probability: float
    probabilities: list[float]
    version: int
    support: list[Any] | None = None

    def decision(self, decision_id: str, *, recorded: bool) -> Decision:
        return Decision(
            id=decision_id,
            action=self.action,
            probability=self.probability,
            probabilities=self.probabilities,
            version=self.version,
            recorded=recorded,
            support=self.support,
        )


def decide(
    config: BanditConfig, snapshot: Snapshot[Any], offer: Offer, rng: np.random.Generator
) -> tuple[Draw, Ticket]:
    components, region = _mixture(config, snapshot, offer), offer.region
    if region:
        memo, point, probability, support = draw_point(components, rng)
        listed, index, play = offer.at(point[None]), 0, point[None]
        draw = Draw(listed.actions[0], probability, [], snapshot.version)
        if support and support.points.size <= MAX_SUPPORT_NUMBERS:
            draw.support, draw.probabilities = support.points.tolist(), support.probabilities.tolist()
    else:
        memo, index, play = draw_action(components, rng)
        listed, probabilities = offer, play.tolist()
        draw = Draw(offer.actions[index], probabilities[index], probabilities, snapshot.version)
        draw.support = None if offer.form == "list" else list(offer.actions)

    choice = choose(listed.description, index, rng)
    if isinstance(region, Box | Ellipsoid):
        choice = VectorChoice(np.array([play[0], region.center, region.deviation]))
    rate = _glimpse_rate(config, snapshot)
    return draw, Ticket(
        choice=choice,
        probability=draw.probability,
        offered=len(offer.actions),
        block=snapshot.block.number,
        memo=memo,
        payoff=None if listed.payoffs is None else float(listed.payoffs[index]),
        counsel=_counsel(config, offer, index),
        glimpse=Glimpse.of(offer, play, 1 / rate) if rng.random() < rate else None,
    )


def _mixture(config: BanditConfig, snapshot: Snapshot[Any], offer: Offer) -> list[Component]:
    """The policy's components, and a uniform one for any floor."""
    policy = config.policy
    policy.check(offer)
    if offer.vector_length and snapshot.vector_length not in (0, offer.vector_length):
        raise wrong_vector_length(offer.vector_length, snapshot.vector_length)
    situation = Situation(
        offer, snapshot.block, snapshot.model, lambda: snapshot.scaler.arms(offer, raw=policy.theory)
    )
    components = policy.distribution(snapshot.state, situation)
    if not config.min_probability:
        return components
    if offer.region:
        raise InvalidInput(
            "This `action_set` has infinitely many actions, so they cannot each have `min_probability`. "
            "Set that to 0, or send a polytope or an interval with a `step`."
        )
    floor = min(1.0, config.min_probability * len(offer.actions))
    scaled = [Component(c.distribution, c.weight * (1 - floor), c.memo) for c in components]
    return [*scaled, Component(uniform(len(offer.actions)), floor, memo=None)]


def _counsel(config: BanditConfig, offer: Offer, index: int) -> Counsel | None:
    if offer.advice and (bounds := config.reward_bounds(offer)):
        stake = 1.0 if offer.payoffs is None else float(offer.payoffs.max())
        return Counsel(offer.advice, index, *bounds, stake)
    return None


def _glimpse_rate(config: BanditConfig, snapshot: Snapshot[Any]) -> float:
    least = WATCHFUL_GLIMPSE_RATE if config.policy.restart.reason == "drift" else GLIMPSE_RATE
    if not snapshot.model.varied:
        return least
    return min(max(FIRST_GLIMPSES / (snapshot.block.learned + 1), least), 1.0)
