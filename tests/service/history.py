"""A bandit's past, made by the service's own handlers, learner and scripts under a moved clock."""

import asyncio
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from unittest.mock import patch

import msgspec

from driftarm.budget import CopyBudget
from driftarm.http.decisions import decision_routes
from driftarm.learning import learner
from driftarm.learning.turns import Turns
from driftarm.serving.decisions import Decisions
from driftarm.settings import RedisSettings, WorkerSettings
from driftarm.store.bandits import Bandits
from driftarm.store.checkpoints import Checkpoints
from driftarm.store.connection import Connection, _load
from driftarm.store.registry import Registry
from driftarm.store.rollouts import reset_lift
from driftarm_policies.config import BanditConfig

HOUR, DAY = 3_600, 86_400
RATES = {"old": 0.2, "good": 0.7, "fair": 0.4}


class MovedConnection(Connection):
    """Its scripts run `ago` seconds in the past. It lists no bandit, so no other learner comes."""

    ago = 0

    async def _evaluate(self, script, *arguments):
        if script == "registry":
            return 1
        source = _load(script)[0].replace("clock[1] * 1e6", "(clock[1] - table.remove(ARGV)) * 1e6")
        moved = [int(self.ago)] if "table.remove(ARGV)" in source else []
        return await self._redis.eval(source, *arguments, *moved)


class Past:
    def __init__(self, redis, name):
        self.name, self.connection = name, MovedConnection(redis, timeout_seconds=30)
        self.bandits, self.checkpoints = Bandits(self.connection), Checkpoints(self.connection, name)
        settings = WorkerSettings(redis=redis, decide_timeout_ms=10_000)
        self._decisions = Decisions(self.connection, settings, CopyBudget(2**28), lambda _: None)
        self._handlers = decision_routes(self._decisions)[1]
        self._learner = learner.Learner(self.connection, name, Turns())

    def go(self, ago):
        self.connection.ago = ago

    async def decide(self, requests):
        return await self._send("/decide/batch", requests)

    async def reward(self, decisions, rewards):
        pairs = zip(decisions, rewards, strict=True)
        return await self._send("/reward/batch", [{"id": d["id"], "reward": r} for d, r in pairs])

    async def configure(self, changes):
        await self.bandits.patch(self.name, changes, reset=False)
        self._decisions.cache.drop(self.name)

    async def learn(self):
        with patch.object(learner, "SWAP_INTERVAL_SECONDS", 0):
            await self._learner.visit(asyncio.Event())

    async def _send(self, path, requests):
        body = msgspec.json.encode({"requests": [{"bandit": self.name} | each for each in requests]})
        results = msgspec.json.decode(msgspec.json.encode(await self._handlers[path](body)))["results"]
        await self.learn()
        return results


@asynccontextmanager
async def past(redis_options, name, config=None, *, ago=7 * DAY):
    """Creates the bandit `ago` seconds back, and lists it at the end. `redis_options` is the fixture."""
    redis = RedisSettings(url=redis_options[1], cluster="--redis-cluster" in redis_options)
    bandit, present = Past(redis, name), Connection(redis)
    try:
        bandit.go(ago)
        await bandit.bandits.put(name, BanditConfig.parse(config or {}), reset=True)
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
                150: ("lift_reset", lambda: reset_lift(bandit.connection, name)),
                120: ("config", lambda: bandit.configure({"rollout": {"share": 0.5}})),
                48: ("restart", lambda: bandit.bandits.restart(name)),
                12: ("rollback", lambda: bandit.checkpoints.roll_back(checkpoint.id)),
            }
            for hours in range(165, -1, -1):
                bandit.go(hours * HOUR)
                if hours == 14:
                    checkpoint = await bandit.checkpoints.take("manual")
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
