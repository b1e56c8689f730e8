"""A bandit's past, made by the service's own handlers, learner and scripts under a moved clock."""

import asyncio
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from unittest.mock import patch

import msgspec

from driftarm.bandits.checkpoints import Checkpoints
from driftarm.bandits.managing import Options
from driftarm.bandits.receipts import Once
from driftarm.bandits.registry import STEP, Registry
from driftarm.http.decisions import decision_routes
from driftarm.learning import learner
from driftarm.learning.turns import Turns
from driftarm.lift.stored import reset_lift
from driftarm.redis.connection import Connection
from driftarm.worker import Worker
from driftarm_policies.config import BanditConfig
from tests.clocked import Clock, worker_settings

HOUR, DAY = 3_600, 86_400
RATES = {"old": 0.2, "good": 0.7, "fair": 0.4}


class Unlisted(Connection):
    """It lists no bandit, so no other learner comes."""

    async def run(self, script, keys, *arguments):
        return 1 if script is STEP else await super().run(script, keys, *arguments)


class Past:
    def __init__(self, settings, name):
        self.name, self._clock = name, Clock()
        with patch("driftarm.worker.Connection", Unlisted):
            self.worker = Worker(settings, self._clock)
        self.connection, self.bandits = self.worker.connection, self.worker.bandits
        self.checkpoints = Checkpoints(self.connection, name)
        self._handlers = decision_routes(self.worker.decisions, self.worker.rewards, self.worker.finder)[1]
        self._learner = learner.Learner(self.connection, name, Turns(), settings.max_backlog, lambda *_: None)

    def go(self, ago):
        self._clock.ahead = -ago

    async def decide(self, requests):
        return await self._send("/decide/batch", requests)

    async def reward(self, decisions, rewards, **fields):
        pairs = zip(decisions, rewards, strict=True)
        return await self._send("/reward/batch", [{"id": d["id"], "reward": r, **fields} for d, r in pairs])

    async def configure(self, changes):
        await self.bandits.patch(self.name, changes, Options(force=True))
        self.worker.cache.drop(self.name)

    async def learn(self):
        with patch.object(learner, "SWAP_INTERVAL_SECONDS", 0):
            await self._learner.visit(asyncio.Event())

    async def _send(self, path, requests):
        body = msgspec.json.encode({"requests": [{"bandit": self.name} | each for each in requests]})
        # A worker ages the records that it remembers by its own clock, which `go` does not move.
        with patch("driftarm.join.rewards.REMEMBERED_BYTES", 0):
            results = msgspec.json.decode(msgspec.json.encode(await self._handlers[path](body)))["results"]
        await self.learn()
        return results


@asynccontextmanager
async def past(redis_options, name, config=None, *, ago=7 * DAY):
    """Creates the bandit `ago` seconds back, and lists it at the end. `redis_options` is the fixture."""
    settings = worker_settings(redis_options)
    bandit, present = Past(settings, name), Connection(settings.redis)
    try:
        bandit.go(ago)
        await bandit.bandits.put(name, BanditConfig.parse(config or {}), Options(reset=True))
        yield bandit
        await Registry(present).add(name)
    finally:
        await bandit.connection.close()
        await present.close()


def make_week(redis_options, name):
    """A roll-out against the baseline "old", with 20 decisions in each hour up to now.

    Returns the times of its marks by kind. There is no traffic from 96 to 72 hours ago.
    """

    async def play():
        rng, times, offer = random.Random(0), {}, [{"id": action} for action in RATES]
        async with past(redis_options, name, {"rollout": {"share": 0.2}}) as bandit:
            events = {
                150: ("lift_reset", lambda: reset_lift(bandit.connection, name, Once())),
                120: ("config", lambda: bandit.configure({"rollout": {"share": 0.5}})),
                48: ("restart", lambda: bandit.bandits.restart(name, Once())),
                12: ("rollback", lambda: bandit.checkpoints.roll_back(checkpoint.id, Once())),
            }
            for hours in range(165, -1, -1):
                bandit.go(hours * HOUR)
                if hours == 14:
                    checkpoint = await bandit.checkpoints.take("manual", Once())
                if hours in events:
                    kind, act = events[hours]
                    times[kind] = time.time() - hours * HOUR
                    await act()
                if not 72 < hours < 96:
                    made = await bandit.decide([{"actions": offer, "baseline": "old"}] * 20)
                    await bandit.reward(made, [int(rng.random() < RATES[each["action"]]) for each in made])
        return times

    return run(play())


def run(coroutine):
    """In a thread, since Playwright keeps an event loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()
