"""Shares one script call, and so one round trip and one fsync, among the requests in flight.

Each bandit has one call in flight at a time. Requests that arrive meanwhile go in the next, in order, so
a reward never overtakes a decision that this worker answered before Redis had confirmed it.
"""

import asyncio
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple

from driftarm import tasks
from driftarm.errors import Unavailable
from driftarm.store.connection import Connection
from driftarm.store.join import Call, Joined, Outcome, join
from driftarm.store.shedding import LogShedder

MAX_CALLS_PER_SCRIPT, MAX_BYTES_PER_SCRIPT = 256, 4 * 2**20
MAX_WAITING = 10_000  # for one bandit
MAX_WAITING_BYTES = 128 * 2**20  # for all


class _Waiting(NamedTuple):
    call: Call
    attachments: tuple[bytes, ...]
    size: int
    outcome: asyncio.Future[Outcome]


class Joiner:
    def __init__(
        self, connection: Connection, *, max_backlog: int, on_reply: Callable[[str, Joined], None]
    ) -> None:
        """`on_reply` is told the bandit and the reply to each script call."""
        self._connection, self._max_backlog, self._on_reply = connection, max_backlog, on_reply
        self._queues: dict[str, list[_Waiting]] = {}
        self._senders: set[asyncio.Task[None]] = set()
        self._shedder, self._waiting_bytes = LogShedder(connection), 0

    @cached_property
    def loop(self) -> asyncio.AbstractEventLoop:
        """The running loop. It is cached, because asking asyncio for it costs a system call."""
        return asyncio.get_running_loop()

    def submit(self, bandit: str, call: Call, *attachments: bytes) -> asyncio.Future[Outcome]:
        """The call is sent even if the caller stops waiting for it, or settles the future itself."""
        outcome: asyncio.Future[Outcome] = self.loop.create_future()
        queue, size = self._queues.get(bandit), sum(map(len, attachments))
        if len(queue or ()) >= MAX_WAITING or (size and self._waiting_bytes > MAX_WAITING_BYTES):
            message = "Too many calls are waiting for Redis. Send this again."
            outcome.set_exception(Unavailable(message, code="overloaded"))
            return outcome
        if queue is None:
            queue = self._queues[bandit] = []
            self._senders.add(sender := tasks.spawn("joiner", self._send(bandit, queue)))
            sender.add_done_callback(self._senders.discard)
        queue.append(_Waiting(call, attachments, size, outcome))
        self._waiting_bytes += size
        return outcome

    async def drain(self) -> None:
        await asyncio.gather(*self._senders)

    async def _send(self, bandit: str, queue: list[_Waiting]) -> None:
        while queue:
            try:
                joined = await self._join(bandit, _next_batch(queue))
            except Exception as error:
                for waiting in self._take(queue, len(queue)):
                    if not waiting.outcome.done():
                        waiting.outcome.set_exception(copy(error))  # a shared traceback would grow
                break
            for waiting, outcome in zip(
                self._take(queue, len(joined.outcomes)), joined.outcomes, strict=True
            ):
                if not waiting.outcome.done():
                    waiting.outcome.set_result(outcome)
            self._on_reply(bandit, joined)
        del self._queues[bandit]

    async def _join(self, bandit: str, batch: list[_Waiting]) -> Joined:
        calls = [waiting.call for waiting in batch]
        attachments = [attachment for waiting in batch for attachment in waiting.attachments]
        while True:
            try:
                return await join(self._connection, bandit, calls, attachments, self._max_backlog)
            except Unavailable as error:
                # A full Redis refuses a script before it starts, so it is safe to send again.
                if error.code != "redis_full" or not await self._shedder.make_room():
                    raise

    def _take(self, queue: list[_Waiting], count: int) -> list[_Waiting]:
        taken = queue[:count]
        del queue[:count]
        self._waiting_bytes -= sum([waiting.size for waiting in taken])
        return taken


def _next_batch(queue: list[_Waiting]) -> list[_Waiting]:
    batch, size = queue[:MAX_CALLS_PER_SCRIPT], 0
    for count, waiting in enumerate(batch, 1):
        if (size := size + waiting.size) > MAX_BYTES_PER_SCRIPT:
            return batch[:count]
    return batch
