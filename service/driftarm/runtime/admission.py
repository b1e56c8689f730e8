"""When a worker is asked for more decisions than it can make, they queue by bandit, and some are shed.

The bandits take short turns, so one that is flooded does not hold up the others. One with no queue goes
ahead of them all, as a sparse flow does in FQ-CoDel (RFC 8290). Rewards never queue, and between turns the
worker finishes what it has begun. So whatever it answers, it has the time to record.
"""

import asyncio
import logging
import time
from collections import OrderedDict, deque

from driftarm.runtime import tasks
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.logs import is_due
from driftarm.runtime.settings import WorkerSettings
from driftarm.runtime.yielding import let_others_run

# Requests begin to queue once one pass of the event loop has had this many, or has spent so long on them.
BURST, BURST_SECONDS = 64, 0.02
MOST_AHEAD = 4  # in one pass, of the requests that go ahead of other bandits' queues
TURN_SECONDS, MOST_IN_A_TURN = 0.001, 16

log = logging.getLogger(__name__)


class _Queue(deque[tuple[float, asyncio.Future[None]]]):
    """One bandit's requests, each with when it came."""

    per_turn = 1.0


class Admission:
    def __init__(self, settings: WorkerSettings) -> None:
        # As many again may have been shed, and be yet to hear it. The last third is left to rewards.
        self._max_waiting = settings.max_in_flight // 3 + 1
        self._max_wait_seconds = 2 * settings.decide_timeout_ms / 1000
        self._queues: OrderedDict[str, _Queue] = OrderedDict()  # in the order of their turns
        self._dispatching: asyncio.Task[None] | None = None
        self._waiting = self._admitted_in_pass = 0
        self._spent = self._spent_before_pass = 0.0

    def is_queueing(self) -> bool:
        return self._dispatching is not None

    def spend(self, seconds: float) -> None:
        """Count some time that went to deciding."""
        self._spent += seconds

    async def admit(self, bandit: str) -> None:
        if bandit in self._queues or not self._has_room_in_pass():
            await self._wait_for_turn(bandit)

    def _has_room_in_pass(self) -> bool:
        """Count a request in."""
        if not self._admitted_in_pass:
            self._spent_before_pass = self._spent
            asyncio.get_running_loop().call_soon(self._end_pass)
        self._admitted_in_pass += 1
        most = MOST_AHEAD if self._dispatching else BURST
        return self._admitted_in_pass <= most and self._spent <= self._spent_before_pass + BURST_SECONDS

    def _wait_for_turn(self, bandit: str) -> asyncio.Future[None]:
        queue, now = self._queues.setdefault(bandit, _Queue()), time.monotonic()
        self._dispatching = self._dispatching or tasks.spawn("admission", self._dispatch())
        if self._waiting >= self._max_waiting and len(queue) == max(map(len, self._queues.values())):
            raise _shed()  # at once, or else a burst would take the room that is left to others
        queue.append((now, admitted := asyncio.get_running_loop().create_future()))
        self._waiting += 1
        if self._waiting > self._max_waiting:
            self._release(max(self._queues.values(), key=len), is_shed=True)
        return admitted

    def _end_pass(self) -> None:
        self._admitted_in_pass = 0

    async def _dispatch(self) -> None:
        while self._queues:
            bandit, queue = next(iter(self._queues.items()))
            # A few callers who wait for their answers are no flood, however long each takes.
            while len(queue) > BURST and queue[0][0] < time.monotonic() - self._max_wait_seconds:
                self._release(queue, is_shed=True)
            count, before = min(round(queue.per_turn), len(queue)), self._spent
            for _ in range(count):
                self._release(queue, is_shed=False)
            await let_others_run()
            if self._spent > before:
                queue.per_turn = min(max(count * TURN_SECONDS / (self._spent - before), 1), MOST_IN_A_TURN)
            if queue:
                self._queues.move_to_end(bandit)
            else:
                del self._queues[bandit]
        self._dispatching = None

    def _release(self, queue: _Queue, *, is_shed: bool) -> None:
        _, admitted = queue.popleft()
        self._waiting -= 1
        if admitted.cancelled():
            return
        if is_shed:
            admitted.set_exception(_shed())
        else:
            admitted.set_result(None)


def _shed() -> Unavailable:
    if is_due("shedding"):
        log.warning("This worker is asked for more decisions than it can make, and is shedding some.")
    return Unavailable("This worker is too busy. Send this again.", code="overloaded")
