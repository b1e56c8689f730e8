import time

import pytest
import redis
from pytest import approx

from driftarm.redis.keys import key
from tests.service.history import DAY, HOUR, RATES, make_week, past, run
from tests.support import AB, eventually, hold_up_learning, serving

OFFER = {"actions": AB}


def detail(service, name, span="10m"):
    return service.get(f"/dashboard/bandits/{name}", params={"span": span}).raise_for_status().json()


def state(service, name, code):
    return eventually(lambda: (shown := detail(service, name)["state"])["code"] == code and shown)


@pytest.fixture
def name(service):
    yield (chosen := f"past-{time.monotonic_ns()}")
    service.delete(f"/bandits/{chosen}")


def test_a_week_has_its_figures_gap_and_marks(service, redis_options, name):
    times = make_week(redis_options, name)
    week = detail(service, name, "7d")
    assert week["figures"]["decisions"] == week["figures"]["learned"] == 143 * 20
    assert detail(service, name, "1d")["figures"]["decisions"] == 24 * 20
    assert week["figures"]["baseline_reward"] == approx(RATES["old"], abs=0.05)
    assert week["figures"]["policy_reward"] > 0.45 and "more than the baseline" in week["verdict"]
    assert not [p for p in week["points"] if 74 * HOUR < week["now"] - p["start"] < 95 * HOUR]
    assert week["points"][-1]["lift"]["low"] == approx(week["lift"]["low"])
    rewards = {row["id"]: row["reward"] for row in week["actions"] if row["learned"] > 500}
    assert rewards == approx({"old": RATES["old"], "good": RATES["good"]}, abs=0.07)
    marks = {mark["kind"]: mark for mark in week["marks"] if "drift" not in mark["reason"]}
    assert {kind: mark["time"] for kind, mark in marks.items()} == approx(times, abs=5)
    assert marks["config"]["changes"] == [{"key": "rollout.share", "before": 0.2, "after": 0.5}]
    assert "operator" in marks["restart"]["reason"]


def test_a_late_favourite_has_its_true_share(service, redis_options, name):
    async def play():
        async with past(redis_options, name, ago=0) as bandit:
            for i in range(24):
                await bandit.decide([{"actions": [{"id": f"early-{i}"}]}] * 10)
            for _ in range(240):
                await bandit.decide([{"actions": [{"id": "late"}]}] * 3)

    run(play())
    week = detail(service, name, "7d")
    assert (week["actions"][0]["id"], week["actions"][0]["share"]) == ("late", approx(0.75, abs=0.02))
    assert week["other"]["share"] + sum(row["share"] for row in week["actions"]) == approx(1)


def test_the_lists_top_action_is_that_of_the_latest_decisions(service, redis_options, name):
    async def play():
        async with past(redis_options, name, ago=0) as bandit:
            for action in ["old"] * 15 + ["new"] * 10:
                await bandit.decide([{"actions": [{"id": action}]}] * 100)

    def listed():
        return {row["name"]: row for row in service.get("/dashboard/bandits").json()["bandits"]}.get(name)

    run(play())
    assert eventually(listed)["top_action"] == {"id": "new", "share": approx(1 - 0.9**10)}


def test_imported_history_is_not_earnings(service, new_bandit):
    name, logged = new_bandit(), [OFFER | {"action": "a", "reward": 5}] * 30
    service.post(f"/bandits/{name}/imports", json={"mark": "1", "decisions": logged}).raise_for_status()
    service.reward(name, service.decide(name)["id"], 1)
    eventually(lambda: detail(service, name)["figures"]["learned"])
    shown = detail(service, name)  # the first may have read its totals just before the learner's swap
    assert (shown["figures"]["learned"], shown["figures"]["reward"]) == (1, 1)
    assert shown["figures"]["imported"] == shown["imported"] == 30


@pytest.mark.parametrize(
    ("window", "rewarded", "ago", "code"),
    [(600, True, 30 * HOUR, "rewards_stopped"), (2 * DAY, False, 25 * HOUR, "awaiting_rewards")],
)
def test_rewards_are_missed_only_once_due(service, redis_options, name, window, rewarded, ago, code):
    async def play():
        async with past(redis_options, name, {"rewards": {"window_seconds": window}}, ago=ago) as bandit:
            if rewarded:
                await bandit.reward(await bandit.decide([OFFER] * 5), [1] * 5)
            for hours in range(24, -1, -1):
                bandit.go(hours * HOUR)
                await bandit.decide([OFFER])

    run(play())
    assert [each["code"] for each in detail(service, name)["states"]] == [code]


def codes(service, name):
    return [each["code"] for each in detail(service, name)["states"]]


@pytest.mark.parametrize(("quiet_hours", "code"), [(0, "learning"), (8, "rewards_stopped")])
def test_successes_alone_in_a_long_window_are_healthy_until_they_stop(
    service, redis_options, name, quiet_hours, code
):
    async def play():
        async with past(redis_options, name, {"rewards": {"window_seconds": 7 * DAY}}, ago=5 * DAY) as bandit:
            first, made = await bandit.decide([OFFER] * 100), []
            bandit.go(5 * DAY - HOUR)
            await bandit.reward(first[:20], [1] * 20)
            for hours in range(30, -1, -1):
                bandit.go(hours * HOUR)
                if made and hours >= quiet_hours:
                    await bandit.reward(made[:4], [1] * 4)
                if hours == 15:
                    await bandit.reward(first[-1:], [1])
                made = await bandit.decide([OFFER] * 20)

    run(play())
    assert codes(service, name) == [code]
    shown = detail(service, name, "7d")
    assert shown["figures"]["learned"] > 2 * shown["figures"]["rewarded"]
    assert shown["delays"]["quantiles"][8] == [17 / 32, approx(HOUR, rel=0.01)]
    assert shown["delays"]["rewarded"] == approx(0.22, abs=0.1)
    assert ("silence is learned as 0" in shown["state"]["cause"]) == bool(quiet_hours)


@pytest.mark.parametrize(("quiet_hours", "code"), [(22, "learning"), (60, "rewards_stopped")])
def test_a_nightly_upload_is_waited_for(service, redis_options, name, quiet_hours, code):
    async def play():
        async with past(redis_options, name, {"rewards": {"window_seconds": 7 * DAY}}) as bandit:
            for night in (quiet_hours + 24, quiet_hours):
                bandit.go((night + 23) * HOUR)
                early = await bandit.decide([OFFER] * 30)
                bandit.go((night + 1) * HOUR)
                late = await bandit.decide([OFFER] * 120)
                bandit.go(night * HOUR)
                await bandit.reward((early + late)[::2], [1] * 75)
            for hours in (quiet_hours - 1, 0):
                bandit.go(hours * HOUR)
                await bandit.decide([OFFER] * 30)

    run(play())
    assert codes(service, name)[0] == code


def test_silence_alone_is_not_shown_as_learning(clocked):
    service, name = clocked.service, clocked.new_bandit({"rewards": {"window_seconds": 60}})
    service.decide(name)
    clocked.advance(60)
    assert service.settled(name)["learned"] == 1
    assert "without one it earns 0" in state(service, name, "awaiting_rewards")["cause"]


def test_each_event_has_its_rate_in_the_span_and_overall(service, redis_options, name):
    events = {"click": {}, "refund": {"worth": -1}, "seconds": {"worth": 0, "aggregation": "sum"}}

    async def play():
        async with past(redis_options, name, {"rewards": {"events": events}}, ago=2 * HOUR) as bandit:
            await bandit.reward((await bandit.decide([OFFER] * 30))[:3], [1] * 3, event="click")
            bandit.go(0)
            made = await bandit.decide([OFFER] * 10 + [OFFER | {"deferred": True}] * 7)
            await bandit.reward(made[:5], [1] * 5, event="click")
            for seconds in (20, 1.5):
                await bandit.reward(made[:1], [seconds], event="seconds")
            await bandit.configure({"rewards": {"events": {"seconds": None}}})

    run(play())
    assert [tuple(row.values()) for row in detail(service, name)["events"]] == [
        ("click", 1, 5, 5, 0.5, 0.2),
        ("refund", -1, 0, 0, 0, 0),
        ("seconds", None, 1, 21.5, 0.1, 0.025),
    ]
    assert detail(service, name, "6h")["events"][0]["rate"] == 0.2
    backup = service.get(f"/bandits/{name}/backup").content
    service.put(f"/bandits/{name}/backup?replace=true", content=backup).raise_for_status()
    service.decide(name)
    click = eventually(lambda: (row := detail(service, name)["events"][0])["rate"] is not None and row)
    assert (click["decisions"], click["overall_rate"]) == (0, 8 / 41)


def test_one_stray_reward_does_not_hide_that_rewards_have_stopped(service, redis_options, name):
    async def play():
        async with past(redis_options, name, ago=HOUR) as bandit:
            await bandit.reward(await bandit.decide([OFFER] * 5), [1] * 5)
            await bandit.decide([OFFER] * 50)
            await bandit.reward([{"id": "mistyped"}], [1])

    run(play())
    assert detail(service, name)["state"]["code"] == "rewards_stopped"


def test_silent_for_days(service, redis_options, name):
    async def play():
        async with past(redis_options, name, ago=3 * DAY) as bandit:
            await bandit.reward(await bandit.decide([OFFER]), [1])

    run(play())
    assert "3 days" in state(service, name, "silent")["cause"]


def test_each_trouble_has_its_cause_and_is_listed_first(service, store, new_bandit):
    ranged, late = new_bandit({"rewards": {"range": [0, 1]}}), new_bandit({"rewards": {"window_seconds": 1}})
    frozen, owner, receiver, behind, damaged = new_bandit({"frozen": True}), *(new_bandit() for _ in range(4))
    service.reward(ranged, service.decide(ranged)["id"], 7)
    service.reward(receiver, [service.decide(owner)["id"] for _ in range(20)][-1], 1)
    overdue = service.decide(late)["id"]
    time.sleep(1.05)
    service.reward(late, overdue, 1)
    hold_up_learning(store, behind)
    store.xadd(key(behind, "stream"), {"lesson": ""}, id="1-0")
    store.hset(key(damaged, "meta"), "status", "{")
    codes = {ranged: "rewards_out_of_range", late: "rewards_late", frozen: "frozen", damaged: "damaged"}
    codes |= {owner: "rewards_misdirected", receiver: "rewards_misdirected", behind: "learner_behind"}
    for name, code in codes.items():
        state(service, name, code)
    rows = service.get("/dashboard/bandits").json()["bandits"]
    assert {row["name"]: row["state"]["code"] for row in rows}.items() >= codes.items()
    levels = [["error", "warning", "info", "ok"].index(row["state"]["level"]) for row in rows]
    assert levels == sorted(levels)


def test_no_learner_a_full_redis_and_a_limited_key(own_redis_url):
    options = "--role", "serve", "--admin-key", "admin-key", "--read-key", "shop-key"
    with serving("--redis-url", own_redis_url, *options, "--limit-key", "shop-key=shop") as service:
        service.headers["Authorization"] = "Bearer admin-key"
        service.put("/bandits/shop", json={}).raise_for_status()
        service.decide("shop")
        service.headers["Authorization"] = "Bearer shop-key"
        assert [row["name"] for row in service.get("/dashboard/bandits").json()["bandits"]] == ["shop"]
        assert service.get("/dashboard/bandits/default").status_code == 403
        shown = detail(service, "shop")
        assert (shown["state"]["code"], shown["figures"]["decisions"]) == ("no_learner", 1)
        with redis.Redis.from_url(own_redis_url) as client:
            client.config_set("maxmemory", 1)
        state(service, "shop", "redis_full")
        eventually(lambda: service.get("/dashboard/bandits").json()["service"][0]["code"] == "redis_full")
