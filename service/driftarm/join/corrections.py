"""Keeping an action from being credited with another's reward.

A decision that Redis did not confirm may be a retry, whose first try is recorded with another action. So the
worker keeps what it answered until Redis can be told, and a record that differs is then cancelled.
"""

import asyncio
import logging
import time
from itertools import islice

from driftarm.join.calls import MAX_CALLS, ReadCall
from driftarm.join.joiner import Joiner
from driftarm.join.placing import find_record
from driftarm.join.rewards import Rewards
from driftarm.redis.connection import Connection
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.logs import is_due
from driftarm_policies.api.messages import Acknowledgement, RewardRequest
from driftarm_policies.join.reducer import Correction

MAX_PENDING = 100_000  # the first of an outage are kept, since only they can have been recorded before it
RETRY_SECONDS = 0.05
# For so long after Redis has failed it, a worker gives every worker's corrections a head start on rewards.
WARY_SECONDS, HEAD_START_SECONDS = 1.5, 0.25

log = logging.getLogger(__name__)


class Corrections:
    def __init__(self, connection: Connection, joiner: Joiner, rewards: Rewards) -> None:
        self._connection, self._joiner, self._rewards = connection, joiner, rewards
        self._pending: dict[tuple[str, str | None], Correction] = {}

    def add(self, correction: Correction) -> None:
        if len(self._pending) < MAX_PENDING:
            self._send(correction)
        elif is_due("corrections"):
            log.warning("Over %s unrecorded decisions wait to be checked, so more are not.", MAX_PENDING)

    def drop(self, bandit: str, decision_id: str) -> None:
        """A later try has been given what is recorded."""
        self._pending.pop((bandit, decision_id), None)

    def may_precede(self, request: RewardRequest) -> bool:
        """A reward that names its action needs no correction."""
        is_wary = time.monotonic() < self._connection.failed_at + WARY_SECONDS
        return request.action is None and (is_wary or (request.bandit, request.id) in self._pending)

    async def let_precede(self, request: RewardRequest) -> None:
        if request.id:  # either call shows that Redis is back
            await find_record(self._joiner, request.bandit, request.id).answer
        else:
            await self._joiner.send(request.bandit, (ReadCall(""), ())).answer
        await asyncio.sleep(HEAD_START_SECONDS)
        if correction := self._pending.get((request.bandit, request.id)):
            self._send(correction)

    async def keep_sending(self) -> None:
        while True:
            if some := list(islice(self._pending.values(), MAX_CALLS)):
                answers, _ = await asyncio.wait(list(map(self._send, some)))
            if not some or all(isinstance(answer.exception(), Unavailable) for answer in answers):
                await asyncio.sleep(RETRY_SECONDS)

    def _send(self, correction: Correction) -> asyncio.Future[Acknowledgement]:
        """It goes to the back of those pending, so that one node that is down holds up no other."""
        self.drop(*(key := (correction.bandit, correction.id)))
        self._pending[key] = correction

        def drop_if_answered(answer: asyncio.Future[Acknowledgement]) -> None:
            if not isinstance(answer.exception(), Unavailable) and self._pending.get(key) is correction:
                self.drop(*key)

        answer = self._rewards.report(correction)
        answer.add_done_callback(drop_if_answered)
        return answer
