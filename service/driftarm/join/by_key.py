"""Rewards that name a unit or a sticky key: find the decision, and then go on as if they had named its id.

A unit's decisions may be in any partition, so all are asked. A sticky key's are all in the first.
"""

from collections.abc import Awaitable
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from driftarm.bandits.cache import SnapshotCache
from driftarm.bandits.partition import on_each
from driftarm.join.calls import ClaimCall, FindCall, ReadCall, action_tag
from driftarm.join.corrections import Corrections
from driftarm.join.joiner import Joiner
from driftarm.join.placing import MISSES
from driftarm.join.records import Seen
from driftarm.join.rewards import Rewards, count_reward, sighting
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.names import checked_name
from driftarm_policies.api.errors import Conflict, InvalidInput, NotFound
from driftarm_policies.api.limits import MAX_SEARCHED_DECISIONS
from driftarm_policies.api.messages import Acknowledgement, RewardRequest
from driftarm_policies.join.keys import keys_of, retry_key
from driftarm_policies.join.refusals import check_event, no_open_decision

CLAIM_SECONDS = 600  # far longer than a reward can take, from finding its decision to being stored


class Finder:
    def __init__(
        self, cache: SnapshotCache, joiner: Joiner, rewards: Rewards, corrections: Corrections
    ) -> None:
        self._cache, self._joiner, self._rewards, self._corrections = cache, joiner, rewards, corrections

    def reward(self, request: RewardRequest) -> Awaitable[Acknowledgement]:
        """It is under way at once, so that a batch can start all its rewards before it waits for any."""
        if self._corrections.may_precede(request):
            return self._joiner.loop.create_task(self._reward_after_corrections(request))
        return self._reward(request)

    def _reward(self, request: RewardRequest) -> Awaitable[Acknowledgement]:
        if request.id is not None:
            return self._rewards.report(request)
        return self._joiner.loop.create_task(self._reward_by_key(request))

    async def _reward_after_corrections(self, request: RewardRequest) -> Acknowledgement:
        bandit = checked_name(request.bandit)
        try:
            await self._corrections.let_precede(request)
        except Unavailable:
            if bandit in self._cache:
                count_reward(request, "unavailable", 0)
            raise
        return await self._reward(request)

    async def _reward_by_key(self, request: RewardRequest) -> Acknowledgement:
        copy = await self._cache.current(checked_name(request.bandit))
        [key], retry = keys_of(request, copy.rollout.salt), retry_key(request, copy.rollout.salt)
        tag = "" if request.action is None else action_tag(request.action)
        call = FindCall("", key.hex(), tag, MAX_SEARCHED_DECISIONS, retry.hex() if retry else None)
        try:
            if not (decision_id := await self._find(request, call)):
                check_event(request.event, copy.config.rules)
                await self._joiner.send(request.bandit, (ReadCall("", rewards=1), ())).answer  # to count it
        except Unavailable:
            count_reward(request, "unavailable", 0)
            raise
        if not decision_id:
            count_reward(request, "unknown_decision", 0)
            raise no_open_decision(request)
        named = replace(request, id=decision_id, unit=None, sticky=None)
        try:
            return Acknowledgement((await self._rewards.report(named, call.retry_key)).status, decision_id)
        except (Conflict, InvalidInput, NotFound):
            if copy.config.partitions > 1:  # so that it may be sent again, for a later decision
                await self._claim(request, decision_id, call, seconds=0)
            raise

    async def _find(self, request: RewardRequest, call: FindCall) -> str | None:
        listed: list[tuple[int, str, int]] = []
        for partition, reply in enumerate(replies := await self._ask_partitions(request, call)):
            match reply:
                case [b"retried", retried]:
                    return str(retried.decode())
                case [b"found", ids, times]:
                    listed += [(time, id.decode(), partition) for id, time in zip(ids, times, strict=True)]
        listed.sort(key=itemgetter(0), reverse=True)  # the latest nearly always will do
        for _, decision_id, partition in listed[:MAX_SEARCHED_DECISIONS]:
            read = self._joiner.send(request.bandit, (ReadCall(decision_id), ()), partition)
            reply, now = await read.answer
            if reply not in MISSES and (seen := Seen.read(*reply[1:])).reduced(now).takes(request):
                self._rewards.remember(
                    (request.bandit, decision_id), sighting(seen, now, partition), len(reply[1])
                )
                return await self._claim(request, decision_id, call) if len(replies) > 1 else decision_id
        return None

    async def _ask_partitions(self, request: RewardRequest, call: FindCall) -> list[Any]:
        async def ask(partition: int) -> Any:
            return (await self._joiner.send(request.bandit, (call, ()), partition).answer)[0]

        first = self._joiner.send(request.bandit, (call, ()))  # which always knows how many there are
        replies = [(await first.answer)[0]]
        if request.unit is not None:
            replies += await on_each(range(1, first.partitions), ask)
        return replies

    async def _claim(
        self, request: RewardRequest, decision_id: str, call: FindCall, seconds: int = CLAIM_SECONDS
    ) -> str:
        """Two tries of one reward may find different decisions, in partitions that cannot see each other."""
        if not call.retry_key:
            return decision_id
        claim = ClaimCall(decision_id, call.retry_key, seconds * 10**6)
        claimed, _ = await self._joiner.send(request.bandit, (claim, ())).answer
        return str(claimed.decode())
