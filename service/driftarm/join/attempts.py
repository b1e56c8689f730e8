"""A request on its way to an answer. Each try at deciding it is an attempt."""

import asyncio
from copy import copy
from secrets import token_urlsafe
from typing import Self

import numpy as np
from msgspec import Struct
from xxhash import xxh3_128_intdigest

from driftarm.budgets.ledgers import Reading, Wanted
from driftarm.join.joiner import OneCall
from driftarm.join.recording import Grounds
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import DecideRequest, Decision, from_json
from driftarm_policies.budgets.eligibility import Ledger
from driftarm_policies.engine.decider import Decided, Decider, Declined, Inquiry
from driftarm_policies.explaining.reasons import explain
from driftarm_policies.join.record import Draw
from driftarm_policies.storage.records import load_stuck

_rng = np.random.Generator(np.random.PCG64())


class Asked(Struct, gc=False):
    request: DecideRequest
    body: bytes  # as it was sent, which is how the log keeps it
    answer: asyncio.Future[Decision]
    id: str
    has_baseline: bool  # or would have, in a roll-out
    deadline: float  # of the wait for Redis, by the connection's stopwatch
    # What Redis has told the worker so far.
    stuck: bytes = b""
    reading: Reading | None = None
    was_stale: bool = False
    has_failed: bool = False

    @classmethod
    def read(cls, body: bytes, answer: asyncio.Future[Decision], deadline: float) -> Self:
        """`body` is a `DecideRequest` as JSON."""
        request = from_json(body, DecideRequest)
        return cls(
            request, body, answer, request.id or token_urlsafe(12), request.baseline is not None, deadline
        )

    def fail(self, error: Exception) -> None:
        if not self.answer.done():
            self.answer.set_exception(error)


def fail_all(turn: list[Asked], error: Exception) -> None:
    for asked in turn:
        asked.fail(copy(error))  # a shared traceback would grow


class Attempt(Struct, gc=False):
    asked: Asked
    grounds: Grounds
    ledger: Ledger | None = None
    wanted: Wanted | None = None  # of the ledger, if any action has a budget or a cap
    # A refusal stands unless the request turns out to be a retry. With None, the ledger is yet to be read.
    decided: Decided | Declined | InvalidInput | None = None
    exchange: OneCall | None = None

    def decider(self) -> Decider:
        bandit = self.grounds.bandit
        return Decider(bandit.config, bandit.snapshot, bandit.rollout)

    def inquiry(self) -> Inquiry:
        stuck = load_stuck(self.grounds.stuck) if self.grounds.stuck else None
        return Inquiry(self.asked.request, self.grounds.stored, stuck, self.ledger, self._generator_for)

    def decision(self, draw: Draw, *, recorded: bool) -> Decision:
        request, bandit, explanation = self.asked.request, self.grounds.bandit, None
        if request.explain and not isinstance(self.decided, InvalidInput):
            explanation = explain(bandit.config, bandit.snapshot, request, self.grounds.stored, draw)
        return draw.decision(self.asked.id, recorded=recorded, explanation=explanation)

    def _generator_for(self, fingerprint: int) -> np.random.Generator:
        """Seeding by the request gives a retry the same action even when Redis cannot return the first
        answer, unless learning has moved the probabilities. Reseeding is far quicker than a new generator.
        """
        seed = xxh3_128_intdigest(f"{self.grounds.bandit.revision} {fingerprint} {self.asked.id}".encode())
        state = {"state": seed, "inc": 1}
        _rng.bit_generator.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
        return _rng
