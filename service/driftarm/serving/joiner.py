"""Shares one script call, and so one round trip and one fsync, among the requests in flight.

Each bandit has one call in flight at a time. Requests that arrive meanwhile go in the next, in order, so
a reward never overtakes a decision that this worker answered before Redis had confirmed it.
"""

import asyncio
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple

from driftarm.errors import Unavailable
from driftarm.store.connection import Connection
from driftarm.store.join import Call, Outcome, join

MAX_CALLS_PER_SCRIPT = 256
MAX_WAITING = 10_000


class _Waiting(NamedTuple):
    call: Call
    attachments: tuple[bytes, ...]
    outcome: asyncio.Future[Outcome]


class Joiner:
    def __init__(
        self, connection: Connection, *, max_backlog: int, on_reply: Callable[[str, bytes], None]
    ) -> None:
        """`on_reply` is told the bandit and its snapshot id after each script call."""
        self._connection, self._max_backlog, self._on_reply = connection, max_backlog, on_reply
        self._queues: dict[str, list[_Waiting]] = {}
        self._senders: set[asyncio.Task[None]] = set()

    @cached_property
    def loop(self) -> asyncio.AbstractEventLoop:
        """The running loop. It is cached, because asking asyncio for it costs a system call."""
        return asyncio.get_running_loop()

    def submit(self, bandit: str, call: Call, *attachments: bytes) -> asyncio.Future[Outcome]:
        """The call is sent even if the caller stops waiting for it, or settles the future itself."""
        outcome: asyncio.Future[Outcome] = self.loop.create_future()
        queue = self._queues.get(bandit)
        if queue is None:
            queue = self._queues[bandit] = []
            self._senders.add(sender := asyncio.create_task(self._send(bandit, queue)))
            sender.add_done_callback(self._senders.discard)
        elif len(queue) >= MAX_WAITING:
            message = f"{MAX_WAITING} calls are waiting for Redis. Send this again."
            outcome.set_exception(Unavailable(message, code="overloaded"))
            return outcome
        queue.append(_Waiting(call, attachments, outcome))
        return outcome

    async def drain(self) -> None:
        await asyncio.gather(*self._senders)

    async def _send(self, bandit: str, queue: list[_Waiting]) -> None:
        while queue:
            batch = queue[:MAX_CALLS_PER_SCRIPT]
            del queue[:MAX_CALLS_PER_SCRIPT]
            calls = [waiting.call for waiting in batch]
            attachments = [attachment for waiting in batch for attachment in waiting.attachments]
            try:
                snapshot_id, outcomes = await join(
                    self._connection, bandit, calls, attachments, self._max_backlog
                )
            except Exception as error:
                for waiting in batch + queue:
                    if not waiting.outcome.done():
                        waiting.outcome.set_exception(copy(error))  # a shared traceback would grow
                break
            for waiting, outcome in zip(batch, outcomes, strict=True):
                if not waiting.outcome.done():
                    waiting.outcome.set_result(outcome)
            self._on_reply(bandit, snapshot_id)
        del self._queues[bandit]
