"""Deciding: from a snapshot and an offer to an action and its ticket. It changes no state."""

from typing import Any

import numpy as np
from msgspec import Struct

from driftarm_policies.algorithms.base import Component, Situation
from driftarm_policies.arrays import Array, uniform
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.engine.ticket import Ticket
from driftarm_policies.features.choice import choose
from driftarm_policies.protocol.messages import Decision
from driftarm_policies.protocol.offer import Offer, wrong_vector_length


class Draw(Struct, array_like=True, gc=False):
    """A decision, less what only the caller knows."""

    action: str
    probability: float
    probabilities: list[float]
    version: int

    def decision(self, decision_id: str, *, recorded: bool) -> Decision:
        return Decision(
            id=decision_id,
            action=self.action,
            probability=self.probability,
            probabilities=self.probabilities,
            version=self.version,
            recorded=recorded,
        )


def decide(
    config: BanditConfig, snapshot: Snapshot[Any], offer: Offer, rng: np.random.Generator
) -> tuple[Draw, Ticket]:
    """Draw a component, then an action from it, and report that action's marginal probability."""
    if offer.vector_length and snapshot.vector_length not in (0, offer.vector_length):
        raise wrong_vector_length(offer.vector_length, snapshot.vector_length)
    policy, count = config.policy, len(offer.ids)
    situation = Situation(
        offer, snapshot.block, snapshot.model, lambda: snapshot.scaler.arms(offer, raw=policy.theory)
    )
    components = policy.distribution(snapshot.state, situation)
    floor = None
    if floor_weight := min(1.0, config.min_probability * count):
        floor = Component(uniform(count), floor_weight)
        components = [Component(c.probabilities, c.weight * (1 - floor_weight), c.memo) for c in components]
        components.append(floor)

    if len(components) == 1:
        component, marginal = components[0], components[0].probabilities
    else:
        weights = np.array([c.weight for c in components])
        component = components[_draw(weights, rng)]
        marginal = weights @ np.array([c.probabilities for c in components])
    index = _draw(component.probabilities, rng)

    probabilities = np.minimum(marginal, 1).tolist()
    ticket = Ticket(
        choice=choose(offer.description, index, rng),
        probability=probabilities[index],
        offered=count,
        block=snapshot.block.number,
        memo=None if component is floor else component.memo,
        payoff=None if offer.payoffs is None else float(offer.payoffs[index]),
    )
    return Draw(offer.ids[index], probabilities[index], probabilities, snapshot.version), ticket


def _draw(probabilities: Array, rng: np.random.Generator) -> int:
    cumulative = probabilities.cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], "right"))
