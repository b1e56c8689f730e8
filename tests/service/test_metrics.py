from pytest import approx

from driftarm.store.keys import key
from driftarm_policies.simulation.worlds import WORLDS
from tests.support import eventually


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
    store.set(key(name, "lease"), "a learner that holds things up")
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
