"""Deciding: fetch what the `Decider` needs, run it, and have Redis record the result.

A worker decides from its copies, and Redis records the decision only if they were right. If not, it tries
again with what Redis told it. The requests of one turn take each of these steps together.
"""

import asyncio
import time
from collections import defaultdict
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from driftarm.bandits.cache import SnapshotCache
from driftarm.bandits.copies import BanditCopy
from driftarm.budgets.ledgers import Ledgers, Reading, Wanted, premises
from driftarm.catalogue.cache import ActionCache
from driftarm.catalogue.versions import has_catalogue
from driftarm.join.attempts import Asked, Attempt, fail_all
from driftarm.join.calls import Attached, LedgerCall
from driftarm.join.concluding import Conclusions
from driftarm.join.joiner import Joiner, OneCall
from driftarm.join.placing import Placing, find_record
from driftarm.join.recording import Grounds, decide_call, decline_call
from driftarm.redis.connection import Connection, no_answer
from driftarm.runtime.admission import Admission, Waiting, pace_of
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.names import checked_name
from driftarm_policies.api.errors import InvalidInput, NotFound
from driftarm_policies.api.messages import DEFAULT_BANDIT, Decision, from_json
from driftarm_policies.budgets.eligibility import Ledger
from driftarm_policies.engine.decider import Decided, Declined, Inquiry
from driftarm_policies.offers.conditions import read_conditions
from driftarm_policies.offers.offer import Offer


class _Addressed(Struct, gc=False):
    """All that is read of a request while it may yet be shed."""

    bandit: str = DEFAULT_BANDIT


def bandit_of(body: bytes) -> str:
    return checked_name(from_json(body, _Addressed).bandit)


class Decisions:
    def __init__(
        self,
        connection: Connection,
        cache: SnapshotCache,
        actions: ActionCache,
        joiner: Joiner,
        conclusions: Conclusions,
        admission: Admission,
        timeout_ms: int,
    ) -> None:
        self._cache, self._actions, self._joiner = cache, actions, joiner
        self._conclusions, self._ledgers = conclusions, Ledgers()
        self._clock, self.stopwatch = connection.time, connection.stopwatch
        self.admission, self._timeout_seconds = admission, 0.75 * timeout_ms / 1000  # leaves time to reply
        self._deciding_again = asyncio.Lock()

    def deadline(self, timeouts: int = 1) -> float:
        return self.stopwatch.now + timeouts * self._timeout_seconds

    def decide(self, body: bytes) -> asyncio.Future[Decision]:
        return self.admission.submit(bandit_of(body), body, self._serve)

    async def start(self, turn: list[Waiting], deadline: float) -> list[Attempt]:
        """Decide some requests of one bandit, and send the calls that `finish` is to wait for."""
        read = []
        for each in turn:
            try:
                read.append(Asked.read(each.body, each.answer, deadline))
            except InvalidInput as error:
                if not each.answer.done():
                    each.answer.set_exception(error)
        return await self.attempt(read)

    async def finish(self, attempts: list[Attempt]) -> None:
        """Those that wait for different partitions go on apart, so a hung node holds up only its own."""
        while attempts:
            by_route = defaultdict[object, list[Attempt]](list)
            for each in attempts:
                by_route[each.exchange and each.exchange.route].append(each)
            if len(by_route) > 1:
                await asyncio.gather(*map(self.finish, by_route.values()))
                return
            steps = [await self._advance(each) for each in attempts]
            attempts = [step for step in steps if isinstance(step, Attempt)]
            if again := [step for step in steps if isinstance(step, Asked)]:
                async with self._deciding_again:  # one turn in each pass of the event loop
                    await asyncio.sleep(0)
                attempts += await self.attempt(again)

    async def attempt(self, turn: list[Asked]) -> list[Attempt]:
        try:
            return await self._attempt(turn)
        except Exception as error:
            fail_all(turn, error)
            return []

    async def load(self, bandit: str, deadline: float) -> tuple[BanditCopy, float]:
        """What the worker does not hold is waited for with no limit, so that wait moves the deadline back.

        Or else a worker that has just started would leave decisions unrecorded, and draw sticky keys again.
        """
        began, is_held = self.stopwatch.now, bandit in self._cache
        copy = await self._cache.current(bandit, deadline)
        return copy, deadline if is_held else deadline + self.stopwatch.now - began

    async def _serve(self, turn: list[Waiting]) -> None:
        await self.finish(await self.start(turn, self.deadline()))

    async def _attempt(self, turn: list[Asked], *, is_last_try: bool = False) -> list[Attempt]:
        """Fetch, decide, and send. The deadline moves back by the time spent computing."""
        if not turn:
            return []
        bandit, attempts = turn[0].request.bandit, await self._fetch(turn)
        began = time.monotonic()
        self._decide_and_send(attempts)
        pace_of(bandit).note(sum([len(asked.body) for asked in turn]), seconds := time.monotonic() - began)

        refused = []
        for attempt in attempts:
            asked, found = attempt.asked, attempt.grounds.found
            asked.deadline += seconds
            if not isinstance(error := attempt.decided, InvalidInput):
                continue
            if found and not found.is_whole:
                asked.fail(no_answer())
            elif not is_last_try:  # the refusal may rest on something that another replica has just changed
                self._mark_stale(bandit)
                refused.append(asked)
            elif asked.request.id:  # a first try may have been recorded before that change
                attempt.exchange = find_record(self._joiner, bandit, asked.id)
            else:
                asked.fail(error)
        return [each for each in attempts if each.exchange] + await self._attempt(refused, is_last_try=True)

    async def _fetch(self, turn: list[Asked]) -> list[Attempt]:
        """A request whose grounds cannot be had is answered with the error."""
        try:
            copy, moved = await self.load(turn[0].request.bandit, deadline := min([e.deadline for e in turn]))
        except (Unavailable, NotFound) as error:
            fail_all(turn, error)
            return []
        for asked in turn:
            asked.deadline += moved - deadline
        if not has_catalogue(copy.revision):
            return [Attempt(asked, Grounds(copy, None, asked.stuck)) for asked in turn]
        attempts = await asyncio.gather(*[self._fetch_actions(asked, copy) for asked in turn])
        return [attempt for attempt in attempts if attempt]

    async def _fetch_actions(self, asked: Asked, copy: BanditCopy) -> Attempt | None:
        """The stored actions that are offered, and the bandit as it was at their revision."""
        bandit, offered, may_be_behind = asked.request.bandit, asked.request.actions, True
        try:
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
                    return Attempt(asked, Grounds(copy, found, asked.stuck))
        except (Unavailable, NotFound) as error:
            asked.fail(error)
            return None
        return Attempt(asked, Grounds(copy, None, asked.stuck))

    def _decide_and_send(self, attempts: list[Attempt]) -> None:
        ready: list[tuple[Attempt, Inquiry]] = []
        for attempt in attempts:
            try:
                ready += [(attempt, attempt.inquiry())] if self._gather_ledger(attempt) else []
            except InvalidInput as refusal:
                attempt.decided = refusal
            except msgspec.DecodeError as error:  # what Redis holds for one request may be damaged
                attempt.asked.fail(error)
        for _, run in groupby(ready, lambda pair: id(pair[0].grounds.bandit)):
            alike, inquiries = zip(*run, strict=True)
            for attempt, decided in zip(alike, alike[0].decider().decide_all(inquiries), strict=True):
                attempt.decided = decided
                if not isinstance(decided, InvalidInput):
                    self._send(attempt, decided)

    def _gather_ledger(self, attempt: Attempt) -> bool:
        """Say whether it can be decided now. If not, Redis is asked for what it lacks."""
        asked, request, copy = attempt.asked, attempt.asked.request, attempt.grounds.bandit
        if not (conditions := read_conditions(request, attempt.grounds.stored)):
            return True
        if not (wanted := Wanted.of(conditions, request.unit, copy.rollout.salt)):
            attempt.ledger = Ledger(conditions, self._clock())
            return True
        reading = asked.reading = asked.reading or Reading()
        if missing := self._ledgers.recall(request.bandit, copy, wanted, reading):
            attempt.wanted = missing
            attempt.exchange = self._joiner.send(request.bandit, (LedgerCall(asked.id, missing), ()))
            return False
        attempt.wanted, attempt.ledger = wanted, reading.ledger(conditions, wanted)
        return True

    def _send(self, attempt: Attempt, decided: Decided | Declined) -> None:
        asked, grounds, request = attempt.asked, attempt.grounds, attempt.asked.request
        if attempt.wanted:
            assert asked.reading and decided.eligibility
            grounds.premises = premises(attempt.wanted, asked.reading, decided.eligibility)
        if isinstance(decided, Declined):
            call = decline_call(asked.id, request, grounds, decided)
        else:
            call = decide_call(asked.id, request, asked.body, grounds, decided, asked.has_baseline)
        attempt.exchange = self._place(attempt, call, decided.offer)

    def _place(self, attempt: Attempt, call: Attached, offer: Offer) -> OneCall:
        asked, request, copy = attempt.asked, attempt.asked.request, attempt.grounds.bandit
        if (partitions := copy.config.partitions) == 1:
            return self._joiner.send(request.bandit, call)
        places = copy.repartitioning.places_in_use(asked.id, partitions, self._clock())
        # The first vectors fix the length of all, so they share that until the snapshot has it.
        is_first_vector = offer.vector_length > 0 and not copy.snapshot.counters.vector_length
        is_shared = request.sticky is not None or attempt.wanted is not None or is_first_vector
        # An id that this worker has just made up cannot be in use.
        placing = Placing(
            call, self._joiner.loop.create_future(), places if request.id else places[:1], is_shared=is_shared
        )
        self._joiner.submit(request.bandit, placing)
        return placing

    async def _advance(self, attempt: Attempt) -> Attempt | Asked | None:
        """Wait for Redis's reply, and answer. Or else return what is to be waited for, or decided, again."""
        asked, bandit, exchange = attempt.asked, attempt.asked.request.bandit, attempt.exchange
        assert exchange, "only what was sent is waited for"
        try:
            reply, now = await self._wait(attempt, exchange)
            match reply:
                case [b"sticky", stuck]:
                    asked.stuck = stuck
                case [b"ledger", *_]:
                    assert attempt.wanted and asked.reading
                    copy = attempt.grounds.bandit
                    self._ledgers.take(bandit, copy, attempt.wanted, asked.reading, reply, now / 1e6)
                case b"stale" if not asked.was_stale:  # it was reconfigured after this worker's copy was made
                    self._mark_stale(bandit)
                    asked.was_stale = True
                case b"failed" if not asked.has_failed:  # which may have been the fault of one connection
                    asked.has_failed = True
                    attempt.exchange = exchange.again(self._joiner.loop.create_future())
                    self._joiner.submit(bandit, attempt.exchange)
                    return attempt
                case _:
                    decision = self._conclusions.conclude(attempt, exchange, reply, now)
                    if not asked.answer.done():
                        asked.answer.set_result(decision)
                    return None
        except Exception as error:  # such as a damaged record, which is no reason to fail the others
            asked.fail(error)
            return None
        return asked

    async def _wait(self, attempt: Attempt, exchange: OneCall) -> tuple[Any, int]:
        deadline = attempt.asked.deadline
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

    def _mark_stale(self, bandit: str) -> None:
        self._cache.mark_stale(bandit)
        self._actions.mark_stale(bandit)
