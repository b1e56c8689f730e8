"""Looking up one decision, from its record and from the log."""

from datetime import UTC, datetime
from urllib.parse import quote

import pytest

from driftarm.redis.keys import key
from tests.support import AB

ABC = [*AB, {"id": "c"}]


def look(service, name, id):
    return service.get(f"/bandits/{name}/decisions/{quote(id, safe='')}").json()


def outcome(service, name, id):
    found = look(service, name, id)
    return found["status"], found["reward"]


def expire(store, name, *ids):
    """As the learner does, a window after each has closed."""
    store.hdel(key(name, "records"), *ids)
    store.hdel(key(name, "outcomes"), *ids)
    store.zrem(key(name, "expiring"), *ids)


@pytest.mark.parametrize("id", ["a/b//c/", "50% ?#é\n"])
def test_a_decision_reads_the_same_from_its_record_and_the_log(service, store, new_bandit, id):
    name, began = new_bandit({"rollout": {"share": 0.5}}), datetime.now(UTC)
    stored = [{"id": "a", "features": {"size": 1}}, {"id": "b", "features": {"size": 2}}]
    service.put(f"/bandits/{name}/actions", json={"actions": stored}).raise_for_status()
    made = service.decide(name, ["a", "b"], id=id, context={"x": "<b>"}, baseline="a", unit="ann")
    service.put(f"/bandits/{name}/actions", json={"actions": AB}).raise_for_status()
    assert outcome(service, name, id) == ("open", None)
    service.reward(name, id, 0.1)
    found = look(service, name, id)
    expected = {field: made[field] for field in ("id", "action", "probability", "group")}
    expected |= {"actions": stored, "context": {"x": "<b>"}, "status": "rewarded", "reward": 0.1}
    assert expected.items() <= found.items() and found["unit"] != "ann"
    assert began <= datetime.fromisoformat(found["time"]) <= datetime.now(UTC)
    expire(store, name, id)
    assert look(service, name, id) == found


def test_each_slot_has_its_outcome(service, store, new_bandit):
    name, slots = new_bandit(), [{"id": "top", "features": {"wide": True}}, {"id": "side"}, {"id": "foot"}]
    made = service.decide(name, ABC, id="p", slots=slots, deferred=True)
    assert outcome(service, name, "p") == ("deferred", None)
    service.post("/activate", json={"bandit": name, "id": "p"})
    service.reward(name, "p", 2, slot="side")
    service.reward(name, "p", 1, slot="foot", action=made["slots"][0]["action"])

    def page(*statuses):
        parts = zip(slots, made["slots"], statuses, [None, 2, None], strict=True)
        return [asked | slot | {"status": status, "reward": reward} for asked, slot, status, reward in parts]

    assert look(service, name, "p")["slots"] == page("open", "rewarded", "void")
    assert outcome(service, name, "p") == ("open", 2)
    expire(store, name, "p")
    assert look(service, name, "p")["slots"] == page("closed", "rewarded", "closed")


def test_the_search_crosses_many_steps_and_finds_the_latest_use_of_an_id(service, store, new_bandit):
    name = new_bandit()
    for id in ("first", "twice"):
        service.decide(name, id=id)
    service.reward(name, "twice", 5)
    expire(store, name, "twice")
    service.decide(name, id="twice")
    large = '{"bandit": "%s", "id": "large", "actions": [{"id": "a"}]%s}' % (name, " " * 600_000)  # noqa: UP031
    service.post("/decide", content=large).raise_for_status()
    for _ in range(6):
        service.post("/decide/batch", json={"requests": [{"bandit": name, "actions": AB}] * 100})
    service.reward(name, "first", 0)
    expire(store, name, "first", "twice", "large")
    assert outcome(service, name, "first") == ("rewarded", 0)
    assert outcome(service, name, "twice") == outcome(service, name, "large") == ("closed", None)
    reply = service.get(f"/bandits/{name}/decisions/firs")
    assert (reply.status_code, reply.json()["error"]["code"]) == (404, "unknown_decision")
    assert look(service, "nobody", "first")["error"]["code"] == "unknown_bandit"


def test_with_the_log_off_the_record_answers(service, store, new_bandit):
    name = new_bandit({"log_megabytes": 0})
    made = service.decide(name, id="d", context={"x": 1})
    found = look(service, name, "d")
    assert (found["action"], found["probability"]) == (made["action"], made["probability"])
    assert found["missing"] == "request" and "context" not in found
    expire(store, name, "d")
    assert look(service, name, "d")["error"]["code"] == "unknown_decision"


def test_silence_earns_the_default_unless_the_decision_was_never_activated(clocked):
    service = clocked.service
    name = clocked.new_bandit({"rewards": {"window_seconds": 50, "default_reward": -1}})
    service.decide(name, id="unseen", deferred=True)
    made = service.decide(name, id="seen")
    clocked.advance(50)
    assert service.settled(name)["learned"] == 1
    assert outcome(service, name, "seen") == ("rewarded", -1)
    assert look(service, name, "seen")["probability"] == made["probability"]
    assert outcome(service, name, "unseen") == ("closed", None)


def test_events_read_the_same_from_the_record_and_the_log(clocked):
    service, events = clocked.service, {"click": {"worth": 0.5}, "seconds": {"worth": 0}}
    name = clocked.new_bandit({"rewards": {"events": events}})
    service.decide(name, id="one")
    service.decide(name, id="page", slots=2)
    service.reward(name, "one", 1, event="click")
    service.reward(name, "page", 12, event="seconds", slot=1)
    for has_records in (True, False):
        clocked.advance(600)
        service.settled(name)
        if not has_records:
            expire(clocked.store, name, "one", "page")
        assert look(service, name, "one")["events"] == {"click": 1}
        assert [slot.get("events") for slot in look(service, name, "page")["slots"]] == [
            None,
            {"seconds": 12},
        ]
