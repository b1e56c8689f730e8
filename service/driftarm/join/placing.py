"""Recording a decision in the right partition, and finding it there again.

A record lies in its id's place. But one script must check all that a decision shares with others, so one with
a sticky key, a cap or a budget lies in the first partition. Its id's place is told so beforehand, and then
**forwards** whoever asks for that id. So an id has one record, whichever replicas are asked for it.
"""

import asyncio
from typing import Any

from driftarm.bandits.placement import FIRST, SPARE_SECONDS, places_of
from driftarm.join.calls import AnswerCall, Attached, CheckCall, DecideCall, ReadCall, Replies
from driftarm.join.joiner import Confirmation, Joiner, OneCall

MISSES = b"unknown", b"forwarded", b"stale"  # the replies to a read that have no record


class Placing(OneCall):
    """The `Exchange` that checks an id's other places, and then makes an `AnswerCall`."""

    def __init__(
        self,
        attached: Attached,
        answer: asyncio.Future[tuple[Any, int]],
        places: list[int],
        *,
        is_shared: bool,
    ) -> None:
        """`places` are the id's own, and then any earlier ones that may be in use."""
        self._places = places
        self._plan(places, is_shared=is_shared)
        super().__init__(attached, answer, self._steps[-1])
        self.route = tuple(self._steps)

    def call(self) -> Attached:
        if len(self._steps) == 1:
            return self.attached
        call = self.attached[0]
        assert isinstance(call, AnswerCall)
        check = CheckCall(call.id, call.revision)
        if self.partition == self._places[0]:
            check.forwards_for = SPARE_SECONDS * 10**6 + (call.expires if isinstance(call, DecideCall) else 0)
        return check, ()

    def take(self, reply: Any, replies: Replies, confirmation: Confirmation) -> bool:
        # Once its caller has answered without it, it must not overtake the correction that follows.
        if reply not in (b"free", b"forwarded") or self.answer.done():
            return super().take(reply, replies, confirmation)
        if reply == b"forwarded":
            self._plan(self._places[:1], is_shared=True)
        else:
            self._steps.pop()
        self.partition = self._steps[-1]
        return False

    def _plan(self, places: list[int], *, is_shared: bool) -> None:
        """The steps are taken from the end."""
        self._steps = [FIRST, *[place for place in places if place != FIRST]] if is_shared else places.copy()


class Search:
    """The partitions that may have an id's record, in the order in which they are to be read."""

    def __init__(self, decision_id: str, partitions: int) -> None:
        self._id, self._partitions, self._left = decision_id, partitions, places_of(decision_id, partitions)

    @property
    def partition(self) -> int:
        return self._left[0]

    def call(self, rewards: int = 0) -> Attached:
        """Those that wait are counted as refused by the last partition, if that has no record either."""
        return ReadCall(self._id, rewards if self.partition == FIRST else 0, self._partitions), ()

    def goes_on(self, miss: bytes, partitions: int) -> bool:
        if partitions > self._partitions:
            self._partitions, self._left = partitions, places_of(self._id, partitions)
        elif self.partition == FIRST:
            return False
        else:
            self._left = [FIRST] if miss == b"forwarded" else self._left[1:]
        return True


class _Finding(OneCall):
    def __init__(self, search: Search, answer: asyncio.Future[tuple[Any, int]]) -> None:
        super().__init__(search.call(), answer, search.partition)
        self._search = search

    def take(self, reply: Any, replies: Replies, confirmation: Confirmation) -> bool:
        if reply not in MISSES or not self._search.goes_on(reply, replies.partitions):
            return super().take(reply, replies, confirmation)
        self.attached, self.partition = self._search.call(), self._search.partition
        return False


def find_record(joiner: Joiner, bandit: str, decision_id: str) -> OneCall:
    """Its answer is that of a `ReadCall`, from whichever partition has the record."""
    exchange = _Finding(Search(decision_id, joiner.partitions(bandit)), joiner.loop.create_future())
    joiner.submit(bandit, exchange)
    return exchange
