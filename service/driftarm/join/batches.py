"""Many decisions or rewards in one request. Each gets its own result or refusal, in order."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Sequence
from itertools import chain
from typing import TypeVar

from msgspec import Raw

from driftarm.join.attempts import Attempt
from driftarm.join.by_key import Finder
from driftarm.join.decisions import Decisions, bandit_of
from driftarm.runtime.admission import Waiting, take_turn
from driftarm.runtime.yielding import yielding
from driftarm_policies.api.errors import Refusal
from driftarm_policies.api.messages import Acknowledgement, Decision, RewardRequest, from_json

MAX_BATCH = 1_000
# A batch's timeout is this many times a single decision's, because Redis has more to do for it.
BATCH_TIMEOUT_FACTOR = 10
# Stored actions can make the tickets far larger than the body. So a batch is finished part by part, and holds
# only these bytes for Redis, and only the offers that it can read in this time.
PART_BYTES, PART_SECONDS = 4 * 2**20, 0.25
BATCHES = ""  # in place of a bandit's name, since they all queue together

Result = TypeVar("Result")


async def decide_batch(decisions: Decisions, bodies: Sequence[Raw]) -> list[Decision | Refusal]:
    """It is decided turn by turn, as the same requests would be if they came alone."""
    await decisions.admission.admit(BATCHES, b"".join(bodies))
    answers, queue, loop = list[Awaitable[Decision] | Refusal](), deque[Waiting](), asyncio.get_running_loop()
    async for body in yielding(map(bytes, bodies)):
        try:
            queue.append(Waiting(bandit_of(body), body, loop.create_future()))
            answers.append(queue[-1].answer)
        except Refusal as refusal:
            answers.append(refusal)

    deadline = decisions.deadline(BATCH_TIMEOUT_FACTOR)
    while queue:
        turns, deadline = await _start_part(decisions, queue, deadline)
        for attempt in chain(*turns):  # so that the time spent on later turns is not taken from earlier ones
            attempt.asked.deadline = deadline
        await asyncio.gather(*map(decisions.finish, turns))
        if decisions.stopwatch.now < deadline:  # or else Redis is away, and is not waited for again
            deadline = decisions.deadline(BATCH_TIMEOUT_FACTOR)
    return await _results(answers)


async def _start_part(
    decisions: Decisions, queue: deque[Waiting], deadline: float
) -> tuple[list[list[Attempt]], float]:
    """Returns the attempts of each turn, and the deadline as far as their work has moved it."""
    turns, size, ends_at = list[list[Attempt]](), 0, time.monotonic() + PART_SECONDS
    while queue and size < PART_BYTES and time.monotonic() < ends_at:
        by_bandit = defaultdict[str, list[Waiting]](list)
        for each in take_turn(queue):
            by_bandit[each.bandit].append(each)
        for turn in by_bandit.values():
            turns.append(attempts := await decisions.start(turn, deadline))
            size += sum([each.exchange.size for each in attempts if each.exchange])
            deadline = max([each.asked.deadline for each in attempts], default=deadline)
        await asyncio.sleep(0)
    return turns, deadline


async def reward_batch(finder: Finder, bodies: Sequence[Raw]) -> list[Acknowledgement | Refusal]:
    answers = list[Awaitable[Acknowledgement] | Refusal]()
    async for body in yielding(bodies):
        try:
            answers.append(finder.reward(from_json(body, RewardRequest)))
        except Refusal as refusal:
            answers.append(refusal)
    return await _results(answers)


async def _results(answers: list[Awaitable[Result] | Refusal]) -> list[Result | Refusal]:
    results: list[Result | Refusal] = []
    for answer in answers:
        try:
            results.append(answer if isinstance(answer, Refusal) else await answer)
        except Refusal as refusal:
            results.append(refusal)
    return results
