import asyncio

from msgspec.structs import replace

from driftarm.bandits.describing import describe
from driftarm.bandits.managing import Bandits
from driftarm.bandits.receipts import Once
from driftarm.learning.stream import Learned, Stream
from driftarm.redis.connection import Connection
from driftarm.redis.keys import key
from driftarm.runtime.settings import RedisSettings
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.learning import Progress
from driftarm_policies.storage.codec import encoder
from driftarm_policies.storage.records import load_lesson
from tests.support import eventually, hold_up_learning, serving


def test_an_entry_that_cannot_be_learned_is_set_aside_and_the_rest_go_on(service, store, new_bandit):
    name = new_bandit()
    hold_up_learning(store, name)
    for i in range(20):
        service.reward(name, service.decide(name)["id"], 1)
        if i in (4, 11):
            [(_, last)] = store.xrevrange(key(name, "stream"), count=1)
            not_a_number = encoder.encode(replace(load_lesson(last[b"lesson"]), reward=float("nan")))
            store.xadd(key(name, "stream"), {"lesson": b"junk" if i == 4 else not_a_number})
    store.delete(key(name, "lease"))
    stats = service.settled(name)
    assert (stats["learned"], stats["reward_sum"], stats["set_aside"]) == (20, 20, 2)


def test_a_damaged_record_is_set_aside_and_holds_up_no_other(service, store, new_bandit):
    name = new_bandit({"rewards": {"window_seconds": 0.1, "default_reward": 1}})
    hold_up_learning(store, name)
    for id in "abc":
        service.decide(name, id=id)
    store.hset(key(name, "records"), "b", store.hget(key(name, "records"), "b")[:-9])
    store.delete(key(name, "lease"))
    eventually(lambda: service.stats(name)["learned"] == 2)
    assert service.settled(name)["set_aside"] == 1


def test_a_snapshot_that_cannot_be_read_pauses_learning_and_loses_nothing(
    service, replica, store, new_bandit
):
    name = new_bandit()
    service.reward(name, service.decide(name)["id"], 1)
    service.settled(name)
    open_decision, manifest = service.decide(name), store.hget(key(name, "snapshot"), "manifest")
    store.hset(key(name, "snapshot"), "manifest", "junk")
    store.hset(key(name, "meta"), "snapshot_id", "another")
    store.delete(key(name, "history"))  # so that no learner's copy will do
    service.reward(name, open_decision["id"], 1)

    eventually(lambda: f"Learning for {name} is paused" in service.log() + replica.log())
    assert service.decide(name)["recorded"]
    assert (service.stats(name)["pending"], service.stats(name)["set_aside"]) == (1, 0)
    store.hset(key(name, "snapshot"), "manifest", manifest)
    assert service.settled(name)["learned"] == 2


def test_of_two_learners_only_one_swaps_and_what_it_left_in_the_stream_is_not_read_again(own_redis_url):
    async def race():
        connection = Connection(RedisSettings(url=own_redis_url))
        await Bandits(connection).create("b", BanditConfig())
        await Bandits(connection).restart("b", Once())
        first, second = Stream(connection, "b"), Stream(connection, "b")
        lease = await first.renew()
        assert await second.renew() is None

        [entry] = (await first.collect(lease, 10)).entries
        learned = Learned(entry.id, Progress(learned=1))
        assert (await first.swap(lease.snapshot_id, learned))[0]
        assert (await second.swap(lease.snapshot_id, learned))[0] is None
        stats = (await describe(connection, "b")).stats
        assert (stats.learned, stats.pending) == (1, 1)  # as if the first were killed before it could trim

        await first.renew(0)
        assert (await second.collect(await second.renew(), 10)).entries == []
        assert (await describe(connection, "b")).stats.pending == 0
        await connection.close()

    asyncio.run(race())


def test_decisions_leave_nothing_behind(service, store, new_bandit):
    for rules in ({"default_reward": None}, {"default_reward": 0}):
        name = new_bandit({"rewards": {"window_seconds": 0.1, **rules}})
        for _ in range(50):
            service.decide(name)
        keys = [key(name, part) for part in ("records", "outcomes", "closing", "expiring")]
        eventually(lambda keys=keys: not store.exists(*keys))
        assert service.settled(name)["learned"] == (0 if rules["default_reward"] is None else 50)


def test_a_learner_far_behind_samples_the_zeros_and_says_so_and_counts_them_all(own_redis_url, own_store):
    with serving("--redis-url", own_redis_url, "--max-backlog", 50_000) as service:
        hold_up_learning(own_store, "default")
        for reward in (0, 1):
            service.reward("default", service.decide("default")["id"], reward)
        zero, one = [entry[b"lesson"] for _, entry in own_store.xrange(key("default", "stream"))]
        with own_store.pipeline() as pipeline:
            for turn in range(1, 5_001):
                pipeline.xadd(key("default", "stream"), {"lesson": zero if turn % 50 else one})
            pipeline.execute()
        own_store.delete(key("default", "lease"))
        stats = service.settled("default", 60)
        assert (stats["learned"], stats["reward_sum"]) == (5_002, 101) and stats["skipped_zeros"] > 1_000
        assert service.metric("driftarm_skipped_zeros_total") == stats["skipped_zeros"]
        assert "sample of the zeros" in service.log()
        assert "Learning from a sample" in service.get("/dashboard/bandits/default").text
