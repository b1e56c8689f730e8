"""Decisions are made by turns. A turn has the requests of one bandit that have come since its last.

A turn is short, and each bandit with requests has one in every round, so one that is flooded does not hold up
the others. What is left for later rounds queues, and if that grows, some of it is shed. Turns are then
shorter, and a bandit with nothing waiting goes at once, as a sparse flow does in FQ-CoDel (RFC 8290). Rewards
never queue, and between rounds the worker finishes what it has begun. So whatever it answers, it has the time
to record.
"""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Coroutine
from functools import cached_property, lru_cache
from typing import Any

from msgspec import Struct

from driftarm.runtime import tasks
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.logs import is_due
from driftarm.runtime.settings import WorkerSettings
from driftarm.runtime.yielding import let_others_run

BURST = 64  # requests. So many callers who wait for their answers are no flood, however long each takes.
FEW = 4  # unanswered requests. A bandit with no more is not part of a flood.
TURN_SECONDS, FLOODED_TURN_SECONDS, MOST_IN_A_TURN = 0.005, 0.001, 64

log = logging.getLogger(__name__)


class Waiting(Struct, gc=False):
    """A request that has yet to be read."""

    bandit: str
    body: bytes
    answer: asyncio.Future[Any]
    since: float = 0.0


Serve = Callable[[list[Waiting]], Coroutine[Any, Any, None]]
Key = tuple[str, Serve]  # of a queue


class Pace:
    """What a bandit's decisions have lately cost. Stored actions can make a small body a large offer."""

    seconds_per_byte = 1e-6

    def note(self, turn_bytes: int, seconds: float) -> None:
        self.seconds_per_byte += (seconds / turn_bytes - self.seconds_per_byte) / 4


@lru_cache(maxsize=10_000)
def pace_of(bandit: str) -> Pace:
    return Pace()


def take_turn(queue: deque[Waiting], length: float = TURN_SECONDS) -> list[Waiting]:
    turn, seconds = list[Waiting](), 0.0
    while queue and seconds < length and len(turn) < MOST_IN_A_TURN:
        turn.append(first := queue.popleft())
        seconds += len(first.body) * pace_of(first.bandit).seconds_per_byte
    return turn


class Admission:
    def __init__(self, settings: WorkerSettings) -> None:
        # The rest is left to rewards, and to those that have been shed and are yet to hear it.
        self._max_unanswered = BURST + settings.max_in_flight // 3
        self._max_wait_seconds = 2 * settings.decide_timeout_ms / 1000
        self._queues: dict[Key, deque[Waiting]] = {}
        self._dispatching: asyncio.Task[None] | None = None
        self._unanswered = Counter[Key]()  # whether queued, or in a turn that has yet to end
        self._turns: set[asyncio.Task[None]] = set()
        self._waiting = self._in_turns = 0

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def is_flooded(self) -> bool:
        return self._waiting > BURST

    def submit(self, bandit: str, body: bytes, serve: Serve) -> asyncio.Future[Any]:
        """`serve` is given each turn of such requests, and answers them."""
        key, unanswered = (bandit, serve), self._unanswered
        if self._waiting + self._in_turns >= self._max_unanswered:
            if unanswered[key] == unanswered[busiest := max(unanswered, key=unanswered.__getitem__)]:
                raise _shed()  # at once, or else a burst would take the room that is left to others
            if self._queues.get(busiest):
                self._shed_first(busiest)
        request = Waiting(bandit, body, self._loop.create_future(), time.monotonic())
        unanswered[key] += 1
        if self.is_flooded() and unanswered[key] <= FEW and key not in self._queues:
            self._start(key, [request])
        else:
            self._queues.setdefault(key, deque()).append(request)
            self._waiting += 1
            self._dispatching = self._dispatching or tasks.spawn("admission", self._dispatch())
        return request.answer

    def admit(self, queue: str, body: bytes) -> asyncio.Future[None]:
        """Wait for a turn, for a caller that then does the work itself."""
        return self.submit(queue, body, _let_in)

    async def _dispatch(self) -> None:
        while self._queues:
            await let_others_run()  # callers whose answers went out together also come back together
            too_old = time.monotonic() - self._max_wait_seconds
            length = FLOODED_TURN_SECONDS if self.is_flooded() else TURN_SECONDS
            for key, queue in self._queues.items():
                while len(queue) > BURST and queue[0].since < too_old:
                    self._shed_first(key)
                if turn := take_turn(queue, length):
                    self._waiting -= len(turn)
                    self._start(key, turn)
            self._queues = {key: queue for key, queue in self._queues.items() if queue}
        self._dispatching = None

    def _start(self, key: Key, turn: list[Waiting]) -> None:
        def end(task: asyncio.Task[None]) -> None:
            self._turns.discard(task)
            self._in_turns -= len(turn)
            self._count_out(key, len(turn))

        self._in_turns += len(turn)
        self._turns.add(task := tasks.spawn("turn", key[1](turn)))
        task.add_done_callback(end)

    def _shed_first(self, key: Key) -> None:
        self._waiting -= 1
        self._count_out(key, 1)
        if not (answer := self._queues[key].popleft().answer).done():
            answer.set_exception(_shed())

    def _count_out(self, key: Key, count: int) -> None:
        self._unanswered[key] -= count
        if not self._unanswered[key]:
            del self._unanswered[key]


async def _let_in(turn: list[Waiting]) -> None:
    for each in turn:
        if not each.answer.done():
            each.answer.set_result(None)


def _shed() -> Unavailable:
    if is_due("shedding"):
        log.warning("This worker is asked for more decisions than it can make, and is shedding some.")
    return Unavailable("This worker is too busy. Send this again.", code="overloaded")
