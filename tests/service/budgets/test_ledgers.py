"""What only the service has: replicas that race, batches, a Redis that is away, the log, and backups."""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from driftarm.budgets.stored import load_account
from driftarm.redis.keys import key
from driftarm_policies import Bandit
from driftarm_policies.api.limits import MAX_BUDGETS_PUT
from driftarm_policies.offers.logged import LoggedDecision
from tests.policies.kinds import saved
from tests.redis_servers import Server
from tests.support import eventually, serving

AD, HOUSE = {"id": "ad", "budget": "acme"}, {"id": "house"}
CAPPED = {"id": "capped", "cap": {"count": 3, "seconds": 3_600}}


def put(service, name, amount, **terms):
    budget = {"id": "acme", "amount": amount, "charge": "decision", **terms}
    service.put(f"/bandits/{name}/budgets", json={"budgets": [budget]}).raise_for_status()


def listed(service, name):
    return service.get(f"/bandits/{name}/budgets").raise_for_status().json()["budgets"]


def test_replicas_that_race_pass_neither_a_budget_nor_a_cap(service, replica, new_bandit):
    put(service, name := new_bandit(), 40)

    def decide(turn):
        return (service, replica)[turn % 2].decide(name, [AD, CAPPED, HOUSE], unit=turn % 3)

    with ThreadPoolExecutor(12) as pool:
        decisions = list(pool.map(decide, range(300)))
    assert Counter(each["action"] for each in decisions) == {"ad": 40, "capped": 9, "house": 251}
    assert all(each["recorded"] for each in decisions) and listed(replica, name)[0]["spent"] == 40


def test_in_a_batch_no_probability_rests_on_a_budget_that_has_gone(service, new_bandit):
    put(service, name := new_bandit(), 30)
    requests = [{"bandit": name, "actions": [AD, HOUSE]}] * 400
    results = service.post("/decide/batch", json={"requests": requests}).json()["results"]
    last = max(place for place, each in enumerate(results) if each["action"] == "ad")
    assert sum(each["action"] == "ad" for each in results) == 30 and all(each["recorded"] for each in results)
    assert {each["probability"] for each in results[: last + 1]} == {0.5}
    assert {each["probability"] for each in results[last + 1 :]} == {1}


def test_lua_keeps_an_account_as_python_does(service, store, new_bandit):
    config = {"rewards": {"aggregation": "sum"}, "frozen": True}
    local, name = Bandit(config), new_bandit(config)
    local.put_budgets([{"id": "acme", "amount": 1_000}])
    put(service, name, 1_000, charge="reward")
    for turn in range(30):
        actions = [AD | {"spend": 0.1 * (1 + turn % 3), "payoff": 2 + turn % 2}]
        ids = local.decide(actions=actions).id, service.decide(name, actions)["id"]
        for _ in range(turn % 3):
            local.reward(ids[0], 0.5)
            service.reward(name, ids[1], 0.5).raise_for_status()
    expected = saved(local).books.accounts["acme"]
    found = load_account(store.hget(key(name, "accounts"), "acme"))
    for field in set(found.__struct_fields__) - {"opened", "last", "delay"}:
        assert getattr(found, field) == pytest.approx(getattr(expected, field)), field


def test_the_log_says_what_was_ineligible_so_that_no_candidate_is_credited_with_it(service, new_bandit):
    put(service, name := new_bandit(), 1)
    actions = [AD | {"id": "dear", "spend": 5}, AD, HOUSE]
    decision = service.decide(name, actions, slots=[{"id": "top"}, {"id": "side"}, {"id": "foot"}])
    for slot in ("top", "side"):
        service.reward(name, decision["id"], 1, slot=slot).raise_for_status()
    top, side = (msgspec.convert(each, LoggedDecision) for each in service.joined_log(name))
    assert top.read_offer().actions == ["ad", "house"] and side.read_offer().actions == [side.action]
    assert (top.probability, side.probability) == (0.5, 1)
    found = service.get(f"/bandits/{name}/decisions/{decision['id']}").json()
    assert found["ineligible"] == {"dear": "budget"} and len(found["slots"]) == 2


def test_a_backup_carries_budgets_and_caps_but_never_takes_spending_back(service, new_bandit):
    put(service, name := new_bandit(), 10, period="month")
    for action in (AD, CAPPED, CAPPED, CAPPED):
        service.decide(name, [action], unit="u")
    backup = service.get(f"/bandits/{name}/backup").content
    service.decide(name, [AD])
    for target, spent in ((new_bandit(), 1), (name, 2)):
        service.put(f"/bandits/{target}/backup?replace=true", content=backup).raise_for_status()
        assert [(each["id"], each["spent"]) for each in listed(service, target)] == [("acme", spent)]
        assert service.decide(target, [CAPPED], unit="u")["action"] is None


def test_deleting_a_bandit_deletes_its_budgets(service, store, new_bandit):
    put(service, name := new_bandit(), 10)
    service.decide(name, [AD])
    service.delete(f"/bandits/{name}")
    assert not any(store.exists(key(name, each)) for each in ("budgets", "accounts", "reviews", "visits"))
    assert service.get(f"/bandits/{name}/budgets").status_code == 404


def test_a_bandit_holds_ten_thousand_budgets(service, new_bandit):
    name, budgets = new_bandit(), [{"id": f"{i:05}", "amount": i} for i in range(MAX_BUDGETS_PUT + 1)]
    assert service.put(f"/bandits/{name}/budgets", json={"budgets": budgets}).status_code == 422
    assert service.put(f"/bandits/{name}/budgets", json={"budgets": budgets[1:]}).json() == {"stored": 10_000}
    assert service.decide(name, [AD | {"budget": "09999"}])["action"] == "ad"
    assert [each["amount"] for each in listed(service, name)] == list(range(1, 10_001))


def test_a_units_caps_are_swept_once_they_expire(clocked):
    name = clocked.new_bandit()
    clocked.service.decide(name, [CAPPED], unit="u")
    assert clocked.store.hlen(key(name, "sticky")) == 1
    clocked.advance(3_601)
    eventually(lambda: clocked.service.decide(name) and not clocked.store.exists(key(name, "sticky")))


def test_while_redis_is_away_nothing_is_spent_and_a_late_record_is_refunded(tmp_path):
    with (
        Server(tmp_path) as server,
        serving("--redis-url", server.url, DRIFTARM_DECIDE_TIMEOUT_MS="300") as service,
    ):
        put(service, "default", 1_000)
        eventually(lambda: service.decide("default", [AD])["recorded"])
        server.process.send_signal(signal.SIGSTOP)
        try:
            alone, among = (service.decide("default", each, unit=1) for each in ([AD], [AD, CAPPED, HOUSE]))
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert (alone["action"], alone["ineligible"]) == (None, {"ad": "unrecorded"})
        assert (among["action"], among["probabilities"], among["recorded"]) == ("house", [0, 0, 1], False)
        eventually(lambda: service.decide("default", [HOUSE])["recorded"])
        eventually(lambda: listed(service, "default")[0]["spent"] == 1)
