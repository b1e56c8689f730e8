import asyncio

from pytest import approx

from driftarm.runtime import metrics
from driftarm_policies.api.lift import GroupReport, Lift
from driftarm_policies.simulation.worlds import WORLDS
from tests.support import eventually, hold_up_learning


def test_sums_over_replicas_match_the_stats(service, replica, new_bandit):
    name = new_bandit({"min_probability": 1, "policy": {"restart": {"kind": "every", "rounds": 150}}})
    for each in (service, replica):
        each.teach(name, list(WORLDS["still"].rounds(0, 200)))
    service.reward(name, "unknown", 1)
    service.reward("nobody", "unknown", 1)
    stats = service.settled(name)

    def total(metric, **labels):
        return sum(each.metric(f"driftarm_{metric}", bandit=name, **labels) for each in (service, replica))

    eventually(lambda: total("learned_total") == 400)
    assert total("decisions_total") == total("rewards_total", outcome="accepted") == 400
    assert (
        total("reward_delay_seconds_count") == 400 and total("rewards_total", outcome="unknown_decision") == 1
    )
    assert total("restarts_total", reason="schedule") == stats["restarts"] == 2
    assert total("reward_gains_total") - total("reward_losses_total") == approx(stats["reward_sum"])
    assert total("estimated_regret_total") == approx(stats["estimated_regret"])
    assert total("explored_total") / total("appraised_total") == approx(19 / 20)
    assert service.metric("driftarm_request_duration_seconds_count", route="/bandits/{name}") > 0
    assert "nobody" not in service.get("/metrics").text


def test_the_backlog_is_reported_once_even_with_no_learner(service, replica, store, new_bandit):
    name = new_bandit()
    hold_up_learning(store, name)
    for _ in range(3):
        service.reward(name, service.decide(name)["id"], 1)
    backlogs = [each.metric("driftarm_learner_backlog", bandit=name) for each in (service, replica)]
    assert sorted(backlogs) == [0, 3]
    assert (
        0 < sum(each.metric("driftarm_learner_lag_seconds", bandit=name) for each in (service, replica)) < 60
    )


def test_a_deleted_bandits_series_go(service, new_bandit):
    service.decide(name := new_bandit())
    assert name in service.get("/metrics").text
    service.delete(f"/bandits/{name}")
    assert name not in service.get("/metrics").text


def test_the_series_that_alerts_watch_are_there_from_the_start_and_none_is_a_creation_time(service):
    text = service.get("/metrics").text
    assert "_created" not in text
    assert "\ndriftarm_bandits_recreated_total 0.0" in text
    assert 'driftarm_task_failures_total{task="watchdog"} 0.0' in text
    for cause in ("redis_unavailable", "redis_full", "redis_read_only"):
        assert f'driftarm_redis_errors_total{{cause="{cause}"}}' in text


def test_the_event_loop_runs_during_a_scrape_of_many_bandits():
    names = [f"scraped{i}" for i in range(1000)]

    async def scrape():
        turns, text = 0, asyncio.create_task(metrics.scrape(metrics.Backlogs(dict.fromkeys(names, (0, 0)))))
        while not text.done():
            turns += 1
            await asyncio.sleep(0.001)
        return turns, text.result()

    for name in names:
        metrics.traffic(name)
    turns, text = asyncio.run(scrape())
    assert turns > 10 and text.count(b'driftarm_learned_total{bandit="scraped') == 1000


def test_the_gauges_of_a_roll_out_leave_out_what_is_not_known():
    groups = GroupReport(30, 1.2, 29), GroupReport(70, 1, 69)
    lifts = {
        "known": Lift(0.3, *groups, 0.2, 0, 0.4, 0.25, -0.1, 0.5, warnings=["one", "two"]),
        "new": Lift(0, GroupReport(0, None, 0), GroupReport(5, 1, 0)),
    }
    samples = {
        (sample.name.removeprefix("driftarm_"), *sample.labels.values()): sample.value
        for family in metrics.Backlogs({}, lifts).collect()
        for sample in family.samples
    }
    assert samples == {
        ("lift", "known"): 0.2,
        ("lift_low", "known"): 0,
        ("lift_high", "known"): 0.4,
        ("difference_low", "known"): -0.1,
        ("difference_high", "known"): 0.5,
        ("rollout_share", "known"): 0.3,
        ("group_decisions", "known", "policy"): 30,
        ("group_decisions", "known", "baseline"): 70,
        ("lift_warnings", "known"): 2,
        ("rollout_share", "new"): 0,
        ("group_decisions", "new", "policy"): 0,
        ("group_decisions", "new", "baseline"): 5,
        ("lift_warnings", "new"): 0,
    }


def test_the_rewards_of_a_very_busy_unit_are_counted_as_thinned(service, replica, new_bandit):
    name = new_bandit()
    for unit in [*range(20), *["crawler"] * 30]:
        service.reward(name, service.decide(name, unit=unit)["id"], 0)
    assert service.settled(name)["learned"] == 50
    eventually(
        lambda: sum(each.metric("driftarm_thinned_total", bandit=name) for each in (service, replica)) == 13
    )
