"""Shares one script call, and so one round trip and one fsync, among the requests in flight.

Each partition has one call in flight at a time. Requests that arrive meanwhile go in the next, in order, so
a reward never overtakes a decision that this worker answered before Redis had confirmed it.
"""

import asyncio
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Protocol, Self

from driftarm.bandits.partition import follow
from driftarm.bandits.placement import FIRST
from driftarm.join.calls import MAX_BYTES, MAX_CALLS, Attached, Replies, run_calls
from driftarm.log.shedding import LogShedder, report_shedding
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION, keys_of
from driftarm.redis.replication import Primary
from driftarm.runtime import tasks
from driftarm.runtime.errors import Unavailable
from driftarm_policies.api.errors import NotFound

MAX_WAITING = 10_000  # for one partition
MAX_WAITING_BYTES = 128 * 2**20  # for all

Confirmation = asyncio.Task[None] | None  # that a replica has what the call did, if there is a replica


class Exchange(Protocol):
    """What some requests need of the join. It may take more than one call."""

    size: int  # the bytes that it holds while it waits
    partition: int  # to which its next call goes

    def call(self) -> Attached: ...

    def take(self, reply: Any, replies: Replies, confirmation: Confirmation) -> bool:
        """Take the reply to the last call, which is one of `replies`, and say if that ends the exchange."""

    def fail(self, error: Exception) -> None: ...


class OneCall:
    """An `Exchange` of one call. Its `answer` is the reply, and Redis's time then."""

    confirmation: Confirmation = None
    partitions = 1  # that the bandit had, by the same reply

    def __init__(self, attached: Attached, answer: asyncio.Future[tuple[Any, int]], partition: int) -> None:
        self.attached, self.answer, self.partition = attached, answer, partition
        self.size = sum(map(len, attached[1]))
        self.route: tuple[int, ...] = (partition,)  # the partitions that it is expected to need

    def call(self) -> Attached:
        return self.attached

    def again(self, answer: asyncio.Future[tuple[Any, int]]) -> Self:
        """One that goes on from the call at which this failed."""
        (exchange := copy(self)).answer = answer
        return exchange

    def take(self, reply: Any, replies: Replies, confirmation: Confirmation) -> bool:
        if self.answer.done():
            return True
        if reply == b"again":
            return False
        self.confirmation, self.partitions = confirmation, replies.partitions
        self.answer.set_result((reply, replies.now))
        return True

    def fail(self, error: Exception) -> None:
        if not self.answer.done():
            self.answer.set_exception(copy(error))  # a shared traceback would grow


class Joiner:
    def __init__(
        self, connection: Connection, *, max_backlog: int, on_reply: Callable[[str, Replies], None]
    ) -> None:
        """`on_reply` is told the bandit and the reply to each script call."""
        self._connection, self._max_backlog, self._on_reply = connection, max_backlog, on_reply
        self._queues: dict[tuple[str, int], list[Exchange]] = {}
        self._partitions: dict[str, int] = {}
        self._senders: set[asyncio.Task[None]] = set()
        self._shedder, self._waiting_bytes = LogShedder(connection), 0

    @cached_property
    def loop(self) -> asyncio.AbstractEventLoop:
        """The running loop. It is cached, because asking asyncio for it costs a system call."""
        return asyncio.get_running_loop()

    def partitions(self, bandit: str) -> int:
        """As of the last reply. Each reply has the number, so whoever relies on too few finds out."""
        return self._partitions.get(bandit, 1)

    def submit(self, bandit: str, exchange: Exchange) -> None:
        """It is carried through even if its caller stops waiting."""
        queue = self._queues.get(key := (bandit, exchange.partition))
        if len(queue or ()) >= MAX_WAITING or (exchange.size and self._waiting_bytes > MAX_WAITING_BYTES):
            message = "Too many calls are waiting for Redis. Send this again."
            return exchange.fail(Unavailable(message, code="overloaded"))
        if queue is None:
            queue = self._queues[key] = []
            self._senders.add(sender := tasks.spawn("joiner", self._send(*key, queue)))
            sender.add_done_callback(self._senders.discard)
        queue.append(exchange)
        self._waiting_bytes += exchange.size

    def send(self, bandit: str, call: Attached, partition: int = FIRST) -> OneCall:
        self.submit(bandit, exchange := OneCall(call, self.loop.create_future(), partition))
        return exchange

    async def drain(self) -> None:
        while self._queues:  # an exchange may go on to another partition
            await asyncio.gather(*self._senders)

    async def _send(self, bandit: str, partition: int, queue: list[Exchange]) -> None:
        try:
            while queue:
                replies = await self._run(bandit, partition, _next_calls(queue))
                self._note_partitions(bandit, replies.partitions)
                answered = queue[: len(replies.to_calls)]
                confirmation = self._confirmation(bandit, partition, replies)
                unfinished = [
                    exchange
                    for exchange, reply in zip(answered, replies.to_calls, strict=True)
                    if not exchange.take(reply, replies, confirmation)
                ]
                queue[: len(answered)] = staying = [
                    each for each in unfinished if each.partition == partition
                ]
                self._waiting_bytes -= _size(answered) - _size(staying)
                for exchange in unfinished:
                    if exchange.partition != partition:
                        self.submit(bandit, exchange)
                self._on_reply(bandit, replies)
        except Exception as error:
            self._waiting_bytes -= _size(queue)
            for exchange in queue:
                exchange.fail(error)
        finally:
            del self._queues[bandit, partition]

    def _note_partitions(self, bandit: str, count: int) -> None:
        self._partitions.pop(bandit, None)
        if count > 1:
            self._partitions[bandit] = count

    def _confirmation(self, bandit: str, partition: int, replies: Replies) -> Confirmation:
        if not replies.primary:
            return None
        key = keys_of(bandit, PARTITION, partition)[0]
        return self._connection.replication.confirmation(key, Primary(*replies.primary))

    async def _run(self, bandit: str, partition: int, calls: list[Attached]) -> Replies:
        while True:
            try:
                replies = await run_calls(self._connection, bandit, partition, calls, self._max_backlog)
            except NotFound:
                if partition == FIRST:
                    raise
                # A reset has left fewer partitions, or the bandit has gone. The first will know which.
                return Replies(0, b"", [b"stale"] * len(calls), [], 0, 1, b"")
            except Unavailable as error:
                # A full Redis refuses a script before it starts, so it is safe to send again.
                if error.code != "redis_full" or not await self._shedder.make_room():
                    raise
            else:
                if replies.shed:
                    report_shedding(bandit, replies.shed)
                if b"stale" in replies.to_calls:
                    return await self._after_following(bandit, partition, replies)
                return replies

    async def _after_following(self, bandit: str, partition: int, replies: Replies) -> Replies:
        """The partition may be what is out of date. If so, the calls that it refused may well be right."""
        if not await follow(self._connection, bandit, partition, replies.revision):
            return replies
        return replies._replace(
            to_calls=[b"again" if each == b"stale" else each for each in replies.to_calls]
        )


def _next_calls(queue: list[Exchange]) -> list[Attached]:
    calls, size = [], 0
    for exchange in queue[:MAX_CALLS]:
        calls.append(call := exchange.call())
        if (size := size + sum(map(len, call[1]))) > MAX_BYTES:
            break
    return calls


def _size(exchanges: list[Exchange]) -> int:
    return sum([exchange.size for exchange in exchanges])
