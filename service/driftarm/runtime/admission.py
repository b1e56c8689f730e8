"""Decisions are made by turns. A turn has the requests of one bandit that have come since its last.

A turn is short, and each bandit with requests has one in every round, so one that is flooded does not hold up
the others. What is left for later rounds queues, and if that grows, some of it is shed. Rewards never queue,
and between rounds the worker finishes what it has begun. So whatever it answers, it has the time to record.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

from msgspec import Struct

from driftarm.runtime import tasks
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.logs import is_due
from driftarm.runtime.settings import WorkerSettings
from driftarm.runtime.yielding import let_others_run

BURST = 64  # requests. So many callers who wait for their answers are no flood, however long each takes.
TURN_SECONDS, MOST_IN_A_TURN = 0.005, 64

log = logging.getLogger(__name__)


class Waiting(Struct, gc=False):
    """A request that has yet to be read."""

    bandit: str
    body: bytes
    answer: asyncio.Future[Any]
    since: float = 0.0


Serve = Callable[[list[Waiting]], None]


class Pace:
    """What a bandit's decisions have lately cost. Stored actions can make a small body a large offer."""

    seconds_per_byte = 1e-6

    def note(self, turn_bytes: int, seconds: float) -> None:
        self.seconds_per_byte += (seconds / turn_bytes - self.seconds_per_byte) / 4


@lru_cache(maxsize=10_000)
def pace_of(bandit: str) -> Pace:
    return Pace()


def take_turn(queue: deque[Waiting]) -> list[Waiting]:
    turn, seconds = list[Waiting](), 0.0
    while queue and seconds < TURN_SECONDS and len(turn) < MOST_IN_A_TURN:
        turn.append(first := queue.popleft())
        seconds += len(first.body) * pace_of(first.bandit).seconds_per_byte
    return turn


class Admission:
    def __init__(self, settings: WorkerSettings) -> None:
        # As many again may have been shed, and be yet to hear it. The last third is left to rewards.
        self._max_waiting = BURST + settings.max_in_flight // 3
        self._max_wait_seconds = 2 * settings.decide_timeout_ms / 1000
        self._queues: dict[tuple[str, Serve], deque[Waiting]] = {}
        self._dispatching: asyncio.Task[None] | None = None
        self._waiting = 0

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def is_flooded(self) -> bool:
        return self._waiting > BURST

    def submit(self, bandit: str, body: bytes, serve: Serve) -> asyncio.Future[Any]:
        """`serve` is given each turn of such requests, and is to see that they are answered."""
        if (queue := self._queues.get((bandit, serve))) is None:
            queue = self._queues[bandit, serve] = deque()
            self._dispatching = self._dispatching or tasks.spawn("admission", self._dispatch())
        if self._waiting >= self._max_waiting:
            if len(queue) == len(longest := max(self._queues.values(), key=len)):
                raise _shed()  # at once, or else a burst would take the room that is left to others
            self._shed_first(longest)
        queue.append(Waiting(bandit, body, answer := self._loop.create_future(), time.monotonic()))
        self._waiting += 1
        return answer

    def admit(self, queue: str, body: bytes) -> asyncio.Future[None]:
        """Wait for a turn, for a caller that then does the work itself."""
        return self.submit(queue, body, _let_in)

    async def _dispatch(self) -> None:
        while self._queues:
            await let_others_run()  # callers whose answers went out together also come back together
            too_old = time.monotonic() - self._max_wait_seconds
            for (_, serve), queue in self._queues.items():
                while len(queue) > BURST and queue[0].since < too_old:
                    self._shed_first(queue)
                if turn := take_turn(queue):
                    self._waiting -= len(turn)
                    serve(turn)
            self._queues = {key: queue for key, queue in self._queues.items() if queue}
        self._dispatching = None

    def _shed_first(self, queue: deque[Waiting]) -> None:
        self._waiting -= 1
        if not (answer := queue.popleft().answer).done():
            answer.set_exception(_shed())


def _let_in(turn: list[Waiting]) -> None:
    for each in turn:
        if not each.answer.done():
            each.answer.set_result(None)


def _shed() -> Unavailable:
    if is_due("shedding"):
        log.warning("This worker is asked for more decisions than it can make, and is shedding some.")
    return Unavailable("This worker is too busy. Send this again.", code="overloaded")
