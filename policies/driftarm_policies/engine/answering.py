"""Answering a request: the policy decides, unless the unit gets its baseline or an action has stuck."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from driftarm_policies.config import BanditConfig
from driftarm_policies.engine import deciding
from driftarm_policies.engine.deciding import Draw, Override
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.engine.ticket import Ticket
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.messages import DecideRequest
from driftarm_policies.protocol.offer import Offer
from driftarm_policies.protocol.values import ActionValue, action_key
from driftarm_policies.rollout.groups import Assignment, assign
from driftarm_policies.rollout.state import Rollout


class Stuck(Struct, array_like=True, gc=False):
    """What a sticky key got. Its repeats stay in the same group, even if the share has moved."""

    action: ActionValue
    assignment: Assignment | None


class Answer(Struct, gc=False):
    draw: Draw
    ticket: Ticket
    stuck: Stuck | None = None  # what the request's sticky key is to get from now on, if that has changed


def answer(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    rollout: Rollout,
    request: DecideRequest,
    offer: Offer,
    stuck: Stuck | None,
    rng: np.random.Generator,
) -> Answer:
    if request.baseline is None and config.rollout.needs_baseline:
        raise InvalidInput(
            "This bandit has a `rollout`, so the request needs a `baseline`: the action that you would take "
            "without it.",
            code="baseline_required",
        )
    if stuck and offer.find(stuck.action):
        draw, ticket = deciding.decide(
            config, snapshot, offer, rng, Override(stuck.action, 0.0, applies=True)
        )
        if stuck.assignment:
            ticket.assignment = replace(stuck.assignment, epoch=rollout.counts.epoch)
            draw.group = stuck.assignment.group
        return Answer(draw, ticket)

    if request.baseline is None:
        draw, ticket = deciding.decide(config, snapshot, offer, rng)
    else:
        assignment = assign(
            request.unit, rollout.salt, rollout.share(config.rollout), rollout.counts.epoch, rng
        )
        override = Override(request.baseline, assignment.share, applies=assignment.group == "baseline")
        draw, ticket = deciding.decide(config, snapshot, offer, rng, override)
        draw.group, ticket.assignment, assignment.agreement = assignment.group, assignment, override.agreement
    return Answer(draw, ticket, None if request.sticky is None else Stuck(draw.action, ticket.assignment))


def fingerprint_beyond_offer(request: DecideRequest) -> int:
    """Of the fields that an offer does not hold. It is 0 if there are none, and fits in 48 bits."""
    if request.baseline is None and request.unit is None and request.sticky is None:
        return 0
    baseline = None if request.baseline is None else action_key(request.baseline)
    return xxh3_64_intdigest(msgspec.msgpack.encode((baseline, str(request.unit), str(request.sticky)))) >> 16
