"""Deciding: fetch what the `Decider` needs, run it, and have Redis record the result.

A worker decides from its copies, and Redis records the decision only if they were right. If not, it tries
again with what Redis told it. `start` and `advance` are apart, so that a batch can start all its calls to
Redis before it waits for any.
"""

import logging
import time
from secrets import token_urlsafe
from typing import Any, Self

import numpy as np
from msgspec import Struct
from xxhash import xxh3_128_intdigest

from driftarm.bandits.cache import SnapshotCache
from driftarm.bandits.copies import BanditCopy
from driftarm.budgets.ledgers import Ledgers, Reading, Wanted, premises
from driftarm.catalogue.cache import ActionCache, Found
from driftarm.catalogue.versions import has_catalogue
from driftarm.join.calls import LedgerCall, ReadCall
from driftarm.join.corrections import Corrections
from driftarm.join.joiner import Joiner, OneCall
from driftarm.join.recording import DICTIONARY, RECORD, Grounds, decide_call, decline_call
from driftarm.join.records import Seen
from driftarm.join.rewards import Rewards, sighting
from driftarm.redis.connection import Connection, no_answer
from driftarm.runtime import metrics
from driftarm.runtime.admission import Admission
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.logs import is_due
from driftarm.runtime.names import checked_name
from driftarm_policies.api.errors import InvalidInput, NotFound
from driftarm_policies.api.messages import DEFAULT_BANDIT, DecideRequest, Decision, from_json
from driftarm_policies.budgets.eligibility import Ledger
from driftarm_policies.engine.decider import Decided, Decider, Declined
from driftarm_policies.explaining.reasons import explain
from driftarm_policies.join.record import Draw
from driftarm_policies.join.reducer import Correction, repeat
from driftarm_policies.offers.conditions import read_conditions
from driftarm_policies.offers.fingerprints import fingerprint
from driftarm_policies.offers.offer import wrong_vector_length
from driftarm_policies.offers.reading import FlatAction
from driftarm_policies.storage.records import load_stuck

_WHY_UNRECORDED = {
    b"unconfirmed": "Redis did not confirm it within --decide-timeout-ms",
    b"overloaded": "its learner is past --max-backlog",
    b"too_large": "Redis is nearly full, and this bandit holds most of it",
    b"stale": "the bandit was reconfigured twice meanwhile",
}
_rng = np.random.Generator(np.random.PCG64())

log = logging.getLogger(__name__)


class _Addressed(Struct, gc=False):
    """All that is read of a request while it may yet be shed."""

    bandit: str = DEFAULT_BANDIT


class Asked(Struct, gc=False):
    request: DecideRequest
    body: bytes  # as it was sent, which is how the log keeps it
    id: str
    has_baseline: bool  # or would have, in a roll-out
    deadline: float = 0.0  # of the wait for Redis, by the connection's stopwatch
    # What Redis has told the worker so far.
    stuck: bytes = b""
    reading: Reading | None = None
    was_stale: bool = False
    has_failed: bool = False

    @classmethod
    def read(cls, body: bytes) -> Self:
        """`body` is a `DecideRequest` as JSON."""
        checked_name((request := from_json(body, DecideRequest)).bandit)
        return cls(request, body, request.id or token_urlsafe(12), request.baseline is not None)


class Attempt(Struct, gc=False):
    asked: Asked
    grounds: Grounds
    # A refusal stands unless the request turns out to be a retry. With None, the ledger is yet to be read.
    decided: Decided | Declined | InvalidInput | None
    exchange: OneCall
    wanted: Wanted | None = None  # of the ledger, if any action has a budget or a cap


class Decisions:
    def __init__(
        self,
        connection: Connection,
        cache: SnapshotCache,
        actions: ActionCache,
        joiner: Joiner,
        rewards: Rewards,
        corrections: Corrections,
        admission: Admission,
        timeout_ms: int,
    ) -> None:
        self._cache, self._actions, self._joiner, self._rewards = cache, actions, joiner, rewards
        self._corrections, self._ledgers = corrections, Ledgers()
        self._clock, self.stopwatch = connection.time, connection.stopwatch
        self.admission, self._timeout_seconds = admission, 0.75 * timeout_ms / 1000  # leaves time to reply

    def deadline(self, timeouts: int = 1) -> float:
        return self.stopwatch.now + timeouts * self._timeout_seconds

    async def decide(self, body: bytes) -> Decision:
        await self.admission.admit(checked_name(from_json(body, _Addressed).bandit))
        return await self.finish(await self.start(Asked.read(body), self.deadline()))

    async def load(self, bandit: str, deadline: float) -> tuple[BanditCopy, float]:
        """What the worker does not hold is waited for with no limit, so that wait moves the deadline back.

        Or else a worker that has just started would leave decisions unrecorded, and draw sticky keys again.
        """
        began, is_held = self.stopwatch.now, bandit in self._cache
        copy = await self._cache.current(bandit, deadline)
        return copy, deadline if is_held else deadline + self.stopwatch.now - began

    async def start(self, asked: Asked, deadline: float) -> Attempt:
        """The deadline moves back by the time spent computing here, which adds up in a batch."""
        asked.deadline = deadline
        return await self._attempt(asked)

    async def finish(self, step: Attempt | Decision) -> Decision:
        while isinstance(step, Attempt):
            step = await self.advance(step)
        return step

    async def advance(self, attempt: Attempt) -> Attempt | Decision:
        """Wait for Redis's reply, and either answer or try again."""
        asked, bandit = attempt.asked, attempt.asked.request.bandit
        reply, now = await self._wait(attempt)
        match reply:
            case [b"sticky", stuck]:
                asked.stuck = stuck
            case [b"ledger", *_]:
                assert attempt.wanted and asked.reading
                self._ledgers.take(
                    bandit, attempt.grounds.bandit, attempt.wanted, asked.reading, reply, now / 1e6
                )
            case b"stale" if not asked.was_stale:  # it was reconfigured after this worker's copy was made
                self._mark_stale(bandit)
                asked.was_stale = True
            case b"failed" if not asked.has_failed:  # which may have been the fault of one connection
                asked.has_failed, attempt.exchange = True, self._joiner.send(bandit, attempt.exchange.call())
                return attempt
            case _:
                return self._conclude(attempt, b"unconfirmed" if reply == b"failed" else reply, now)
        return await self._attempt(asked)

    async def _attempt(self, asked: Asked) -> Attempt:
        request = asked.request
        for is_last_try in (False, True):
            grounds, began = Grounds(*await self._fetch(asked), asked.stuck), time.monotonic()
            try:
                return self._decide_and_send(asked, grounds)
            except InvalidInput as error:
                if grounds.found and not grounds.found.is_whole:
                    raise no_answer() from None
                refused = error
            finally:
                self.admission.spend(seconds := time.monotonic() - began)
                asked.deadline += seconds
            if not is_last_try:  # the refusal may rest on something that another replica has just changed
                self._mark_stale(request.bandit)
        if not request.id:
            raise refused
        # A first try may have been recorded before the catalogue or the roll-out changed.
        return Attempt(
            asked, grounds, refused, self._joiner.send(request.bandit, (ReadCall(asked.id, 0), ()))
        )

    def _decide_and_send(self, asked: Asked, grounds: Grounds) -> Attempt:
        request, bandit = asked.request, asked.request.bandit
        conditions = read_conditions(request, _stored(grounds))
        if wanted := Wanted.of(conditions, request.unit, grounds.bandit.rollout.salt) if conditions else None:
            reading = asked.reading = asked.reading or Reading()
            if missing := self._ledgers.recall(bandit, grounds.bandit, wanted, reading):
                exchange = self._joiner.send(bandit, (LedgerCall(asked.id, missing), ()))
                return Attempt(asked, grounds, None, exchange, missing)
            decided = _decide(asked, grounds, reading.ledger(conditions, wanted))
            assert decided.eligibility
            grounds.premises = premises(wanted, reading, decided.eligibility)
        else:
            decided = _decide(asked, grounds, Ledger(conditions, self._clock()) if conditions else None)

        if isinstance(decided, Declined):
            call = decline_call(asked.id, request, grounds, decided)
        else:
            call = decide_call(asked.id, request, asked.body, grounds, decided, asked.has_baseline)
        return Attempt(asked, grounds, decided, self._joiner.send(bandit, call), wanted)

    async def _fetch(self, asked: Asked) -> tuple[BanditCopy, Found | None]:
        """The bandit, and the stored actions that are offered. Both are of one revision."""
        bandit, offered, may_be_behind = asked.request.bandit, asked.request.actions, True
        copy, asked.deadline = await self.load(bandit, asked.deadline)
        while has_catalogue(revision := copy.revision) and offered:
            began = self.stopwatch.now
            found = await self._actions.find(bandit, revision, offered, asked.deadline)
            if found.was_read:
                asked.deadline += self.stopwatch.now - began
            if may_be_behind and found.lacks_any(offered):  # another replica may just have stored it
                self._actions.mark_stale(bandit)
                may_be_behind = False
                continue
            copy, asked.deadline = await self.load(bandit, asked.deadline)
            if copy.revision == revision:
                return copy, found
        return copy, None

    async def _wait(self, attempt: Attempt) -> tuple[Any, int]:
        exchange, deadline = attempt.exchange, attempt.asked.deadline
        try:
            reply, now = await self.stopwatch.wait(exchange.answer, deadline)
            # A charge or an exposure that a failover lost would let its limit be passed.
            if attempt.wanted and attempt.decided and exchange.confirmation:
                await self.stopwatch.wait(exchange.confirmation, deadline)
        except Unavailable as error:
            return b"failed" if error.code == "unavailable" else b"unconfirmed", 0
        except TimeoutError:
            exchange.answer.cancel()
            return b"unconfirmed", 0
        except NotFound:
            self._cache.drop(attempt.asked.request.bandit)
            raise
        return reply, now

    def _conclude(self, attempt: Attempt, reply: Any, now: int) -> Decision:
        asked, decided, bandit = attempt.asked, attempt.decided, attempt.asked.request.bandit
        match reply:
            case [b"held", *stored]:
                self._corrections.drop(bandit, asked.id)
                seen = Seen.read(*stored)
                draw = repeat(seen.record, seen.outcomes, seen.age(now), asked.id, fingerprint(asked.request))
                if not draw:
                    return Decision.of_nothing(asked.id, seen.record.draw.version)
                return _decision(attempt, draw, recorded=True)
        if isinstance(decided, InvalidInput):
            raise decided
        match reply, decided:
            case [b"vector_length", pinned], Decided():
                raise wrong_vector_length(decided.offer.vector_length, pinned)
            case b"stored", Decided():
                self._corrections.drop(bandit, asked.id)
                metrics.traffic(bandit).recorded.inc(len(decided.record.tickets))
                _, attachments = attempt.exchange.call()
                seen = Seen(now, decided.record, len(attachments[RECORD]), attachments[DICTIONARY], [], 0)
                self._rewards.remember((bandit, asked.id), sighting(seen, now), attempt.exchange.size)
                return _decision(attempt, decided.record.draw, recorded=True)
            case b"declined", Declined():
                metrics.DECLINED.labels(bandit).inc()
                return decided.decision(asked.id)
        return self._unrecorded(attempt, reply)

    def _unrecorded(self, attempt: Attempt, reply: bytes) -> Decision:
        asked, decided, request = attempt.asked, attempt.decided, attempt.asked.request
        if is_due("unrecorded", why := _WHY_UNRECORDED[reply]):
            log.warning("A decision of %s went unrecorded: %s.", request.bandit, why)
        if reply == b"unconfirmed" and (request.id or attempt.wanted):
            # Any first draw on a budget is cancelled, which gives back what it was charged.
            answered = (
                decided.record.draw.actions if isinstance(decided, Decided) and not attempt.wanted else []
            )
            self._corrections.add(Correction(bandit=request.bandit, id=asked.id, answered=answered))
        if attempt.wanted or not isinstance(decided, Decided | Declined):
            # It draws again, among the actions that need nothing of Redis, whatever it first drew. Or else
            # the probability would not be the one that it drew with.
            asked.id, conditions = (
                request.id or token_urlsafe(12),
                read_conditions(request, _stored(attempt.grounds)),
            )
            ledger = Ledger(conditions, self._clock(), is_recorded=False)
            decided = attempt.decided = _decide(asked, attempt.grounds, ledger)
        if isinstance(decided, Declined):
            metrics.traffic(request.bandit).unrecorded.inc()
            return decided.decision(asked.id)
        metrics.traffic(request.bandit).unrecorded.inc(len(decided.record.tickets))
        return _decision(attempt, decided.record.draw, recorded=False)

    def _mark_stale(self, bandit: str) -> None:
        self._cache.mark_stale(bandit)
        self._actions.mark_stale(bandit)


def _stored(grounds: Grounds) -> dict[str, FlatAction | None] | None:
    return grounds.found.actions if grounds.found and any(grounds.found.actions.values()) else None


def _decide(asked: Asked, grounds: Grounds, ledger: Ledger | None) -> Decided | Declined:
    copy = grounds.bandit

    def generator_for(fingerprint: int) -> np.random.Generator:
        """Seeding by the request gives a retry the same action even when Redis cannot return the first
        answer, unless learning has moved the probabilities. Reseeding is far quicker than a new generator.
        """
        state = {"state": xxh3_128_intdigest(f"{copy.revision} {fingerprint} {asked.id}".encode()), "inc": 1}
        _rng.bit_generator.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
        return _rng

    earlier = load_stuck(grounds.stuck) if grounds.stuck else None
    decider = Decider(copy.config, copy.snapshot, copy.rollout)
    return decider.decide(asked.request, _stored(grounds), earlier, ledger, generator_for)


def _decision(attempt: Attempt, draw: Draw, *, recorded: bool) -> Decision:
    request, copy, explanation = attempt.asked.request, attempt.grounds.bandit, None
    if request.explain and not isinstance(attempt.decided, InvalidInput):
        explanation = explain(copy.config, copy.snapshot, request, _stored(attempt.grounds), draw)
    return draw.decision(attempt.asked.id, recorded=recorded, explanation=explanation)
