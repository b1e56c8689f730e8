"""A bandit's state follows what it has done lately."""

from uuid import uuid4

import pytest

from tests.service.history import past, run
from tests.support import AB

OFFER = {"actions": AB}


def states(service, name):
    shown = service.get(f"/dashboard/bandits/{name}").raise_for_status().json()
    return {each["code"]: each["cause"] for each in shown["states"]}


def row(service, name):
    return next(each for each in service.get("/dashboard/bandits").json()["bandits"] if each["name"] == name)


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
