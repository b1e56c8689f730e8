import asyncio

import msgspec
import pytest

from driftarm.settings import RedisSettings
from driftarm.store import stream
from driftarm.store.bandits import Bandits
from driftarm.store.connection import Connection
from driftarm.store.keys import key
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.learning import Progress
from tests.support import eventually


@pytest.fixture
def is_paused(service, replica):
    return lambda name: f"Learning for {name} is paused" in service.log() + replica.log()


def test_an_entry_that_cannot_be_learned_is_set_aside_and_the_rest_go_on(service, store, new_bandit):
    name = new_bandit()
    store.set(f"driftarm:{{{name}}}:lease", "a learner that holds things up", px=1500)
    for i in range(20):
        service.reward(name, service.decide(name)["id"], 1)
        if i in (4, 11):
            [(_, last)] = store.xrevrange(f"driftarm:{{{name}}}:stream", count=1)
            poison = {b"ticket": b"junk"} if i == 4 else {b"reward": msgspec.msgpack.encode(float("nan"))}
            store.xadd(f"driftarm:{{{name}}}:stream", last | poison)
    stats = service.settled(name)
    assert (stats["learned"], stats["reward_sum"], stats["set_aside"]) == (20, 20, 2)


def test_a_snapshot_of_an_unknown_format_pauses_learning_and_loses_nothing(
    service, store, new_bandit, is_paused
):
    name = new_bandit()
    meta, snapshot = (f"driftarm:{{{name}}}:{part}" for part in ("meta", "snapshot"))
    service.reward(name, service.decide(name)["id"], 1)
    service.settled(name)
    open_decision, manifest = service.decide(name), store.hget(snapshot, "manifest")
    store.hset(snapshot, "manifest", msgspec.msgpack.encode({"format": 99}))
    store.hset(meta, "token", "later")
    store.delete(f"driftarm:{{{name}}}:history")  # so that no learner's copy will do
    service.reward(name, open_decision["id"], 1)
    eventually(lambda: is_paused(name))
    assert service.decide(name)["recorded"]
    assert (service.stats(name)["pending"], service.stats(name)["set_aside"]) == (1, 0)
    store.hset(snapshot, "manifest", manifest)
    assert service.settled(name)["learned"] == 2


def test_a_later_releases_ticket_pauses_learning_and_loses_nothing(service, store, new_bandit, is_paused):
    name = new_bandit()
    store.set(key(name, "lease"), "a learner that holds things up")
    service.reward(name, service.decide(name)["id"], 1)
    later = {"ticket": msgspec.msgpack.encode([99, "unknown"]), "reward": msgspec.msgpack.encode(1.0)}
    entry = store.xadd(key(name, "stream"), later)
    service.reward(name, service.decide(name)["id"], 1)
    store.delete(key(name, "lease"))
    eventually(lambda: is_paused(name))
    stats = service.stats(name)
    assert (stats["learned"], stats["pending"], stats["set_aside"]) == (1, 2, 0)
    eventually(lambda: not store.exists(key(name, "lease")), 2)
    store.xdel(key(name, "stream"), entry)
    assert service.settled(name)["learned"] == 2


def test_a_later_releases_bandit_is_left_alone(service, store, new_bandit, is_paused):
    name = new_bandit()
    decision = service.decide(name)
    store.hset(key(name, "meta"), "format", 99)
    assert service.reward(name, decision["id"], 1).json() == {"status": "accepted"}
    eventually(lambda: is_paused(name))
    assert service.stats(name)["pending"] == 1 and not store.exists(key(name, "lease"))


def test_of_two_learners_on_one_snapshot_only_one_swaps(own_redis_url):
    async def race():
        connection = Connection(RedisSettings(url=own_redis_url))
        bandits = Bandits(connection)
        await bandits.create("b", BanditConfig())
        await bandits.restart("b")
        batch = await stream.collect(connection, "b", learner="first", limit=10)
        assert await stream.collect(connection, "b", learner="second", limit=10) is None
        swap = {
            "built_on": batch.snapshot_id,
            "parts": {},
            "last": batch.entries[0],
            "progress": Progress(learned=1),
        }
        assert await stream.swap(connection, "b", **swap)
        assert await stream.swap(connection, "b", **swap) is None
        assert (await bandits.describe("b")).stats.learned == 1
        await connection.close()

    asyncio.run(race())


def test_decisions_never_rewarded_leave_nothing_behind(service, store, new_bandit):
    for rules in ({}, {"default_reward": 0}):
        name = new_bandit({"rewards": {"window_seconds": 0.1, **rules}})
        for _ in range(50):
            service.decide(name)
        keys = [f"driftarm:{{{name}}}:{part}" for part in ("records", "closing", "expiring")]
        eventually(lambda keys=keys: not store.exists(*keys))
        assert service.settled(name)["learned"] == (50 if rules else 0)
