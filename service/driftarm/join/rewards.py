"""Rewards, activations and cancellations: read the decision's record, reduce it, and append what is new.

The append is a compare-and-set, so if another replica came first, the reports are judged again. A worker
remembers the latest records that it has seen, which spares a quick reward the read.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

import msgspec

from driftarm.join.calls import Attached, Replies, append_call
from driftarm.join.joiner import Confirmation, Joiner
from driftarm.join.placing import MISSES, Search
from driftarm.join.records import Seen
from driftarm.runtime import hearing, metrics, tasks
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.names import checked_name
from driftarm_policies.api.errors import Refusal
from driftarm_policies.api.messages import Acknowledgement, Receipt, RewardRequest
from driftarm_policies.join.reducer import Reduction, Report, reduce
from driftarm_policies.join.refusals import refusal

REMEMBERED_BYTES = 4 * 2**20  # as they were sent to Redis

_ACKNOWLEDGEMENTS = {"accepted": Acknowledgement("accepted"), "duplicate": Acknowledgement("duplicate")}


class Sighting(NamedTuple):
    seen: Seen
    clock_offset: float  # Redis's time, less this process's, in microseconds. It errs on the early side.
    partition: int

    @property
    def age(self) -> float:
        return self.seen.age(time.monotonic() * 1e6 + self.clock_offset)


def sighting(seen: Seen, now: int, partition: int) -> Sighting:
    return Sighting(seen, now - time.monotonic() * 1e6, partition)


class Waiting(NamedTuple):
    report: Report
    answer: asyncio.Future[Acknowledgement]
    retry_key: str | None


class Rewards:
    def __init__(self, joiner: Joiner, is_known: Callable[[str], bool]) -> None:
        """`is_known` says whether a bandit is known to exist, and so may become a metric's label."""
        self._joiner, self.is_known = joiner, is_known
        self.under_way: dict[tuple[str, str], _Reports] = {}
        self._remembered: OrderedDict[tuple[str, str], tuple[Sighting, int]] = OrderedDict()
        self._remembered_bytes = 0

    def report(self, report: Report, retry_key: str | None = None) -> asyncio.Future[Acknowledgement]:
        """The reports that wait for one decision are judged together, in order.

        Unless the report is refused, its decision gains the `retry_key`, which no other may have.
        """
        assert report.id, "a reward by key has been given its decision's id"
        key = (checked_name(report.bandit), report.id)
        waiting = Waiting(report, self._joiner.loop.create_future(), retry_key)
        if reports := self.under_way.get(key):
            reports.waiting.append(waiting)
        else:
            reports = self.under_way[key] = _Reports(
                self, key, self._recall(key), self._joiner.partitions(report.bandit), waiting
            )
            self._joiner.submit(report.bandit, reports)
        return waiting.answer

    def remember(self, key: tuple[str, str], last: Sighting, size: int) -> None:
        self._recall(key)
        self._remembered[key] = last, size
        self._remembered_bytes += size
        while self._remembered_bytes > REMEMBERED_BYTES:
            self._recall(next(iter(self._remembered)))

    def _recall(self, key: tuple[str, str]) -> Sighting | None:
        last, size = self._remembered.pop(key, (None, 0))
        self._remembered_bytes -= size
        return last


class _Reports:
    """The `Exchange` for one decision's reports."""

    size = 0
    _judged: list[Report]
    _reduction: Reduction

    def __init__(
        self,
        rewards: Rewards,
        key: tuple[str, str],
        last: Sighting | None,
        partitions: int,
        first: Waiting,
    ) -> None:
        self._rewards, self._key, self._last, self.waiting = rewards, key, last, [first]
        self._search, self._misses = Search(key[1], partitions), list[Confirmation]()
        self.partition = last.partition if last else self._search.partition

    def call(self) -> Attached:
        self._judged = [each.report for each in self.waiting]
        if not self._last:
            return self._search.call(sum(isinstance(each, RewardRequest) for each in self._judged))
        seen = self._last.seen
        self._reduction = reduce(seen.record, seen.outcomes, self._last.age, self._judged)
        call, attachments = append_call(self._key[1], seen, self._reduction, self._judged)
        for each, verdict in zip(self.waiting, self._reduction.verdicts, strict=True):
            if each.retry_key and not isinstance(verdict, Refusal):
                call.retry_keys.append(each.retry_key)
        return call, attachments

    def take(self, reply: Any, replies: Replies, confirmation: Confirmation) -> bool:
        now, last, self._last = replies.now, self._last, None
        match reply:
            case b"stored":
                assert last, "only a record that was seen is appended to"
                self._answer(self._reduction.verdicts, last.seen.age(now), confirmation)
                metrics.count_events(self._key[0], self._reduction.events)
            case b"raced":
                self.fail(Unavailable("Another try of this reward has just been taken. Send this again."))
            case bytes() if reply in MISSES and not last:
                self._misses.append(confirmation)
                if not self._search.goes_on(reply, replies.partitions):
                    unknown = [refusal("unknown_decision", each.id) for each in self._judged]
                    self._answer([*unknown], 0, _all_of(self._misses))
                    self._search, self._misses = Search(self._key[1], replies.partitions), []
            case [b"held", *stored]:
                try:
                    self._last = sighting(Seen.read(*stored), now, self.partition)
                except msgspec.DecodeError as error:  # one damaged record must not fail the others' calls
                    self.fail(error)
        self.partition = self._last.partition if self._last else self._search.partition
        if not self.waiting:
            self._rewards.under_way.pop(self._key, None)
        return not self.waiting

    def fail(self, error: Exception) -> None:
        if self.waiting:
            self._fail(self.waiting, error)
            self.waiting.clear()
            del self._rewards.under_way[self._key]

    def _fail(self, waiting: list[Waiting], error: BaseException) -> None:
        for report, answer, _ in waiting:
            if isinstance(error, Unavailable) and self._rewards.is_known(report.bandit):
                count_reward(report, "unavailable", 0)
            if not answer.done():
                answer.set_exception(copy(error))  # a shared traceback would grow

    def _answer(self, verdicts: list[Receipt | Refusal], delay: float, confirmation: Confirmation) -> None:
        """Refusals wait for the replica too, since a primary that has been replaced knows no new decision."""
        answered, self.waiting = self.waiting[: len(verdicts)], self.waiting[len(verdicts) :]

        def deliver(_: object = None) -> None:
            if confirmation and (error := confirmation.exception()):
                return self._fail(answered, error)
            for (report, answer, _), verdict in zip(answered, verdicts, strict=True):
                count_reward(report, verdict.code if isinstance(verdict, Refusal) else verdict, delay)
                if answer.done():  # its caller has gone
                    continue
                if isinstance(verdict, Refusal):
                    answer.set_exception(verdict)
                else:
                    answer.set_result(_ACKNOWLEDGEMENTS[verdict])

        if confirmation:
            confirmation.add_done_callback(deliver)
        else:
            deliver()


def _all_of(confirmations: list[Confirmation]) -> Confirmation:
    async def wait() -> None:
        await asyncio.gather(*needed)

    needed = [each for each in confirmations if each]
    return tasks.spawn("replication", wait()) if needed else None


def count_reward(report: Report, result: str, delay: float) -> None:
    if not isinstance(report, RewardRequest):
        return
    hearing.count(report.bandit, is_refused=result == "unavailable")
    if result == "accepted":
        series = metrics.traffic(report.bandit)
        series.accepted.inc()
        series.delay.observe(delay)
    else:
        metrics.REWARDS.labels(report.bandit, result).inc()
