"""A bandit's state follows what it has done lately."""

import re
from uuid import uuid4

import pytest

from driftarm.bandits.receipts import Once
from driftarm.redis.keys import key
from tests.service.history import DAY, HOUR, past, run
from tests.support import AB, eventually

OFFER = {"actions": AB}


def states(service, name):
    shown = service.get(f"/dashboard/bandits/{name}").raise_for_status().json()
    return {each["code"]: each["cause"] for each in shown["states"]}


def row(service, name):
    return {each["name"]: each for each in service.get("/dashboard/bandits").json()["bandits"]}.get(name)


@pytest.fixture
def name(service):
    yield (chosen := uuid4().hex)
    service.delete(f"/bandits/{chosen}")


@pytest.mark.parametrize("late_one_comes", [400, 70], ids=["before_the_stop", "during_it"])
def test_one_late_reward_does_not_put_off_the_news_of_a_stop(service, redis_options, name, late_one_comes):
    async def play():
        async with past(redis_options, name, ago=600) as bandit:
            for ago in range(600, -1, -5):
                bandit.go(ago)
                made = await bandit.decide([OFFER] * 10)
                if ago == late_one_comes + 125:
                    late = [made.pop()]
                if ago >= 195:
                    await bandit.reward(made, [1] * len(made))
                if ago == late_one_comes:
                    await bandit.reward(late, [1])
                    await bandit.decide([OFFER] * 20)

    run(play())
    assert "rewards_stopped" in states(service, name)


def test_misdirected_rewards_stop_being_trouble_a_minute_after_the_caller_is_mended(clocked):
    service, owner, receiver = clocked.service, clocked.new_bandit(), clocked.new_bandit()
    service.decide(receiver)
    for _ in range(25):
        service.reward(receiver, service.decide(owner)["id"], 1)
    eventually(lambda: service.get(f"/dashboard/bandits/{receiver}").json()["figures"]["refused"] == 25)
    clocked.advance(30)
    for each in (receiver, owner):
        assert re.search(r"the last 3\d s ago", states(service, each)["rewards_misdirected"])
    service.reward(owner, service.decide(owner)["id"], 1)
    service.settled(owner)
    clocked.advance(31)
    eventually(lambda: list(states(service, owner)) == ["learning"])
    assert list(states(service, receiver)) == ["awaiting_rewards"]


def test_refusals_that_come_seldom_are_trouble_in_between(service, redis_options, name):
    async def play():
        async with past(redis_options, name, {"rewards": {"range": [0, 1]}}, ago=DAY) as bandit:
            for hours in range(8, 0, -1):
                bandit.go(hours * HOUR)
                await bandit.reward(await bandit.decide([OFFER]), [7])

    run(play())
    assert "8, the last 60 minutes ago" in states(service, name)["rewards_out_of_range"]


def test_an_upload_that_was_refused_whole_is_named_as_the_cause(service, redis_options, name):
    async def play():
        async with past(redis_options, name, {"rewards": {"range": [0, 1]}}, ago=3 * HOUR) as bandit:
            await bandit.reward(await bandit.decide([OFFER] * 30), [7] * 30)

    run(play())
    assert "refused 3 hours ago, since it was out of range" in states(service, name)["rewards_stopped"]


def test_a_reward_that_was_set_aside_is_not_trouble_for_ever(clocked):
    service, name = clocked.service, clocked.new_bandit()
    clocked.store.xadd(key(name, "stream"), {"lesson": "not a lesson"})
    assert service.settled(name)["set_aside"] == 1
    assert "1, the last" in eventually(lambda: states(service, name).get("set_aside"))
    clocked.advance(601)
    assert "set_aside" not in states(service, name)


@pytest.mark.parametrize(("worth", "label"), [(1.3, "Recovered"), (0.2, "Behind the baseline")])
def test_after_a_rollback_the_policy_is_judged_on_what_came_since(service, redis_options, name, worth, label):
    offer = {"actions": [{"id": "old"}, {"id": "new"}], "baseline": "old"}

    async def play():
        async with past(redis_options, name, {"rollout": {"share": 0.5}}, ago=HOUR) as bandit:
            checkpoint = await bandit.checkpoints.take("manual", Once())
            for ago, earned in [(1_500, 0.2), (1_400, 0.2), (1_300, 0.2), (300, worth)]:
                if ago == 300:
                    bandit.go(600)
                    await bandit.checkpoints.roll_back(checkpoint.id, Once())
                bandit.go(ago)
                made = await bandit.decide([offer] * 300)
                await bandit.reward(made, [earned if each["group"] == "policy" else 1 for each in made])

    run(play())
    shown = service.get(f"/dashboard/bandits/{name}").json()
    assert shown["lift"]["high"] < 0 and shown["state"]["label"] == label
    assert "Since the rollback 10 minutes ago, the policy has earned" in shown["state"]["cause"]
    assert eventually(lambda: row(service, name))["state"]["label"] == label
