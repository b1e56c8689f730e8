"""Deciding, rewarding and activating."""

import asyncio
from collections.abc import Callable
from secrets import token_urlsafe
from typing import cast

import msgspec
import numpy as np

from driftarm import metrics
from driftarm.errors import Unavailable, unknown_bandit
from driftarm.serving.cache import SnapshotCache
from driftarm.serving.joiner import Joiner
from driftarm.settings import WorkerSettings
from driftarm.store.connection import Connection
from driftarm.store.join import ActivateCall, Call, DecideCall, Outcome, RewardCall
from driftarm.store.keys import is_name
from driftarm_policies.engine import deciding
from driftarm_policies.engine.deciding import Draw
from driftarm_policies.engine.storage import dump_ticket
from driftarm_policies.protocol.errors import InvalidInput, NotFound, Refusal
from driftarm_policies.protocol.messages import (
    Acknowledgement,
    ActivateRequest,
    DecideRequest,
    Decision,
    RewardRequest,
)
from driftarm_policies.protocol.offer import Offer, wrong_vector_length
from driftarm_policies.protocol.outcomes import Refused, refusal
from driftarm_policies.protocol.reading import read_offer
from driftarm_policies.protocol.values import action_key


class _Stale(Exception):
    """The bandit was reconfigured after this worker's copy was made."""


class Decisions:
    def __init__(self, connection: Connection, settings: WorkerSettings, wake: Callable[[str], None]) -> None:
        """`wake` tells the learners that a bandit may have work."""
        self.cache = SnapshotCache(connection)
        self.joiner = Joiner(connection, max_backlog=settings.max_backlog, on_reply=self._on_reply)
        self._wake = wake
        self._patience = 0.8 * settings.decide_timeout_ms / 1000  # the rest is for answering
        self._rng = np.random.default_rng()

    async def decide(self, request: DecideRequest) -> Decision:
        _check_bandit(request.bandit)
        offer = read_offer(request)
        deadline = asyncio.get_running_loop().time() + self._patience
        try:
            return await self._decide(request, offer, deadline, last_try=False)
        except (_Stale, InvalidInput):
            # A refusal, too, may rest on a configuration that another replica has just replaced.
            self.cache.distrust(request.bandit)
            return await self._decide(request, offer, deadline, last_try=True)

    async def reward(self, request: RewardRequest) -> Acknowledgement:
        shown = None if request.action is None else action_key(request.action)
        call = RewardCall(request.id, request.reward, request.reward_id, shown)
        outcome = await self._join(request.bandit, call)
        metrics.REWARDS.labels(request.bandit, outcome.code).inc()
        return _acknowledge(outcome, request.id)

    async def activate(self, request: ActivateRequest) -> Acknowledgement:
        return _acknowledge(await self._join(request.bandit, ActivateCall(request.id)), request.id)

    async def _decide(
        self, request: DecideRequest, offer: Offer, deadline: float, *, last_try: bool
    ) -> Decision:
        bandit, decision_id = request.bandit, request.id or token_urlsafe(12)
        patience = (deadline - asyncio.get_running_loop().time()) / 2
        copy = await self.cache.get(bandit, patience=patience)
        draw, ticket = deciding.decide(copy.config, copy.snapshot, offer, self._rng)
        call = DecideCall(
            id=decision_id,
            revision=copy.revision,
            fingerprint=offer.fingerprint(deferred=request.deferred),
            action=action_key(draw.action),
            deferred=request.deferred,
            vector_length=offer.vector_length,
            bounds=copy.config.reward_bounds(offer),
        )
        try:
            async with asyncio.timeout_at(deadline):
                outcome = await self.joiner.submit(
                    bandit, call, msgspec.msgpack.encode(draw), dump_ticket(ticket)
                )
        except (TimeoutError, Unavailable):
            outcome = Outcome("unconfirmed")
        except NotFound:
            self.cache.drop(bandit)
            raise

        match outcome:
            case ("stale", _) if not last_try:
                raise _Stale
            case ("accepted" | "unconfirmed" | "overloaded" | "stale", _):
                recorded = outcome.code == "accepted"
                metrics.DECISIONS.labels(bandit, "true" if recorded else "false").inc()
                return draw.decision(decision_id, recorded=recorded)
            case ("repeat", bytes(stored)):
                return msgspec.msgpack.decode(stored, type=Draw).decision(decision_id, recorded=True)
            case ("vector_length", int(pinned)):
                raise wrong_vector_length(offer.vector_length, pinned)
        raise _refusal(outcome, decision_id)

    async def _join(self, bandit: str, call: Call) -> Outcome:
        _check_bandit(bandit)
        return await self.joiner.submit(bandit, call)

    def _on_reply(self, bandit: str, token: bytes) -> None:
        self.cache.observe(bandit, token)
        self._wake(bandit)


def _check_bandit(name: str) -> None:
    if not is_name(name):
        raise unknown_bandit(name)


def _acknowledge(outcome: Outcome, decision_id: str) -> Acknowledgement:
    if outcome.code == "accepted":
        return Acknowledgement("accepted")
    if outcome.code == "duplicate":
        return Acknowledgement("duplicate")
    raise _refusal(outcome, decision_id)


def _refusal(outcome: Outcome, decision_id: str) -> Refusal:
    if outcome.code == "overloaded":
        return Unavailable("The learner is past --max-backlog. Send this again later.", code="learner_behind")
    detail = outcome.detail.decode() if isinstance(outcome.detail, bytes) else None
    return refusal(cast(Refused, outcome.code), decision_id, detail)
