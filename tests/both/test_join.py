"""The rules for requests and rewards, run alike against the in-process bandit and the service."""

import itertools
import json
from urllib.parse import quote

import msgspec
import pytest
from pytest import approx

from driftarm_policies import Bandit
from tests.both.replicas import partitioned
from tests.support import AB

WINDOW = 1_000


class Local:
    def __init__(self, config):
        self.now = 0.0
        self.bandit = Bandit(config, clock=lambda: self.now)

    def call(self, route, **fields):
        result = getattr(self.bandit, route)(**fields)
        return msgspec.to_builtins(result)

    def wait(self, seconds):
        self.now += seconds

    def put(self, what, items):
        getattr(self.bandit, f"put_{what}")(items)

    def budgets(self):
        return {each["id"]: each for each in self.call("budgets")}

    def delete_budget(self, id):
        self.bandit.delete_budget(id)

    def configure(self, config, reset=False):
        self.bandit.configure(config, reset=reset)

    def stats(self):
        return msgspec.to_builtins(self.bandit.stats)


class Remote:
    """Its calls go to the replicas by uneven turns, so what one remembers is sometimes out of date."""

    def __init__(self, clocked, config):
        self.replicas, self.advance = itertools.cycle([*clocked.replicas, clocked.service]), clocked.advance
        self.service, self.name = clocked.service, clocked.new_bandit(partitioned(config))
        self._clock = clocked.clock

    @property
    def now(self):
        return self._clock()

    def call(self, route, **fields):
        body = self._send("POST", f"/{route}", {"bandit": self.name, **fields})
        return body.get("status") or body

    def put(self, what, items):
        self._send("PUT", f"/bandits/{self.name}/{what}", {what: items})

    def budgets(self):
        return {each["id"]: each for each in self._send("GET", f"/bandits/{self.name}/budgets")["budgets"]}

    def delete_budget(self, id):
        self._send("DELETE", f"/bandits/{self.name}/budgets/{quote(id, safe='')}")

    def configure(self, config, reset=False):
        self._send("PUT", f"/bandits/{self.name}?reset={reset}", partitioned(config))

    def _send(self, method, path, body=None):
        reply = next(self.replicas).request(method, path, content=json.dumps(body))
        if reply.is_success:
            return reply.content and reply.json()
        problem = reply.json()["error"]
        error = ValueError(problem["message"])
        error.code = problem["code"]
        is_missing = method == "DELETE" and error.code == "unknown_budget"
        assert reply.status_code == (404 if is_missing else STATUSES[error.code])
        raise error

    def wait(self, seconds):
        self.advance(seconds)
        self.stats()

    def stats(self):
        return self.service.settled(self.name)


STATUSES = {
    "unknown_slot": 422,
    "slot_required": 422,
    "unknown_event": 422,
    "unknown_budget": 422,
    "already_rewarded": 409,
    **dict.fromkeys(["unknown_decision", "window_closed"], 404),
    **dict.fromkeys(["id_in_use", "id_reserved", "reward_conflict", "action_mismatch"], 409),
    **dict.fromkeys(["invalid_request", "reward_out_of_range"], 422),
}


def refusal(bandit, route, **fields):
    with pytest.raises(ValueError) as caught:
        bandit.call(route, **fields)
    return caught.value


def totals(bandit):
    stats = bandit.stats()
    return stats["decisions"], stats["rewards"], stats["learned"], stats["reward_sum"]


def test_a_reward_is_learned_once(make):
    bandit = make()
    decision = bandit.call("decide", actions=AB)
    assert decision["recorded"] and decision["probabilities"] == [0.5, 0.5]
    assert bandit.call("reward", id=decision["id"], reward=0.1 + 0.2) == "accepted"
    assert bandit.call("reward", id=decision["id"], reward=0.1 + 0.2) == "duplicate"
    assert refusal(bandit, "reward", id=decision["id"], reward=0.3).code == "reward_conflict"
    assert refusal(bandit, "reward", id="other", reward=1).code == "unknown_decision"
    assert totals(bandit) == (1, 1, 1, approx(0.3))


@pytest.mark.parametrize("id", ["a/b {c}", "\x00\r\n", "é😀" * 128, "0"])
def test_the_same_request_gives_the_same_decision(make, id):
    bandit, many = make(), [{"id": f"{i}"} for i in range(50)]
    first = bandit.call("decide", id=id, actions=many, context={"x": 1, "y": "z"})
    bandit.call("reward", id=id, reward=1)
    assert bandit.call("decide", id=id, actions=many, context={"y": "z", "x": 1.0}) == first
    assert refusal(bandit, "decide", id=id, actions=many, context={"x": 2, "y": "z"}).code == "id_in_use"
    assert totals(bandit) == (1, 1, 1, 1)


def test_a_window_closes_and_then_frees_the_id(make):
    bandit = make(window_seconds=WINDOW)
    for id in ("rewarded", "silent"):
        bandit.call("decide", id=id, actions=AB)
    bandit.call("reward", id="rewarded", reward=2)
    bandit.wait(WINDOW)
    assert bandit.call("reward", id="rewarded", reward=2) == "duplicate"
    assert refusal(bandit, "reward", id="silent", reward=2).code == "window_closed"
    assert refusal(bandit, "decide", id="silent", actions=AB).code == "id_reserved"
    bandit.wait(WINDOW)
    assert refusal(bandit, "reward", id="rewarded", reward=2).code == "unknown_decision"
    assert bandit.call("decide", id="silent", actions=AB)["recorded"]
    assert totals(bandit) == (3, 1, 2, 2)


@pytest.mark.parametrize(
    ("rules", "learned", "total"),
    [
        ({}, 2, 1),
        ({"default_reward": -0.25}, 2, 0.75),
        ({"default_reward": None}, 1, 1),
        ({"default_reward": "skip"}, 1, 1),
        ({"range": [1, 5]}, 1, 1),
    ],
)
def test_a_reward_is_learned_when_it_comes_and_silence_by_the_time_the_window_closes(
    make, rules, learned, total
):
    bandit = make(window_seconds=WINDOW, **rules)
    for id in ("click", "silent", "unshown"):
        bandit.call("decide", id=id, actions=AB, deferred=id == "unshown")
    bandit.call("reward", id="click", reward=1)
    assert totals(bandit) == (3, 1, 1, 1)
    bandit.wait(WINDOW)
    assert totals(bandit) == (3, 1, learned, total)


def test_a_second_reward_is_not_taken_for_a_retry(make):
    bandit = make()
    bandit.call("decide", id="d", actions=AB)
    assert [bandit.call("reward", id="d", reward=1, reward_id="r") for _ in "ab"] == ["accepted", "duplicate"]
    error = refusal(bandit, "reward", id="d", reward=1, reward_id="another")
    assert error.code == "reward_conflict" and "`sum`" in str(error) and "events" in str(error)


def test_a_cancelled_decision_is_not_learned(make):
    bandit = make(window_seconds=WINDOW, default_reward=5)
    for id in ("unused", "used"):
        bandit.call("decide", id=id, actions=AB)
    bandit.call("reward", id="used", reward=1)
    assert [bandit.call("cancel", id="unused") for _ in "ab"] == ["accepted", "duplicate"]
    assert refusal(bandit, "cancel", id="used").code == "already_rewarded"
    assert refusal(bandit, "reward", id="unused", reward=1).code == "action_mismatch"
    bandit.wait(WINDOW)
    assert totals(bandit) == (2, 1, 1, 1)


def test_summed_rewards(make):
    bandit = make(window_seconds=WINDOW, aggregation="sum")
    for id in ("d", "silent"):
        bandit.call("decide", id=id, actions=AB)
    assert [bandit.call("reward", id="d", reward=1) for _ in "ab"] == ["accepted", "accepted"]
    assert [bandit.call("reward", id="d", reward=5, reward_id="r") for _ in "ab"] == ["accepted", "duplicate"]
    assert refusal(bandit, "reward", id="d", reward=6, reward_id="r").code == "reward_conflict"
    bandit.wait(WINDOW)
    assert totals(bandit) == (2, 3, 2, 7)
    assert bandit.call("reward", id="d", reward=5, reward_id="r") == "duplicate"


def test_a_deferred_decision_is_learned_only_once_activated(make):
    bandit = make()
    for id in ("early", "late", "never"):
        bandit.call("decide", id=id, actions=AB, deferred=True)
    assert bandit.call("activate", id="early") == "accepted"
    for id, reward in [("early", 1), ("late", 10), ("never", 100)]:
        bandit.call("reward", id=id, reward=reward)
    assert totals(bandit) == (3, 3, 1, 1)
    assert [bandit.call("activate", id="late") for _ in "ab"] == ["accepted", "duplicate"]
    assert refusal(bandit, "activate", id="other").code == "unknown_decision"
    assert totals(bandit) == (3, 3, 2, 11)


def test_nothing_is_learned_when_another_action_was_shown(make):
    bandit = make(window_seconds=WINDOW, default_reward=5)
    chosen = {id: bandit.call("decide", id=id, actions=AB)["action"] for id in ("right", "wrong")}
    assert bandit.call("reward", id="right", reward=1, action=chosen["right"]) == "accepted"
    assert refusal(bandit, "reward", id="wrong", reward=1, action="other").code == "action_mismatch"
    assert refusal(bandit, "reward", id="wrong", reward=1).code == "action_mismatch"
    bandit.wait(WINDOW)
    assert totals(bandit) == (2, 1, 1, 1)


def test_rewards_stay_in_their_range(make):
    bandit = make(range=[-1, 5])
    bandit.call("decide", id="plain", actions=AB)
    bandit.call("decide", id="sale", actions=[{"id": "a", "payoff": 8}])
    assert "[-1, 5]" in str(refusal(bandit, "reward", id="plain", reward=6))
    assert "[0, 5]" in str(refusal(bandit, "reward", id="sale", reward=-1))
    bandit.call("reward", id="sale", reward=0.5)
    assert totals(bandit) == (2, 1, 1, 4)


def test_the_first_vector_pins_the_length(make):
    bandit = make()
    bandit.call("decide", actions=[{"id": "a", "features": [1, 2, 3]}])
    message = str(refusal(bandit, "decide", actions=[{"id": "a", "features": [1, 2]}]))
    assert "2 numbers" in message and "have 3" in message


@pytest.mark.parametrize("reward", [float("nan"), float("inf"), 1e308, "0.5", None, [1]])
def test_a_poisonous_reward_changes_nothing(make, reward):
    bandit = make()
    bandit.call("decide", id="d", actions=AB)
    assert refusal(bandit, "reward", id="d", reward=reward).code == "invalid_request"
    assert bandit.call("reward", id="d", reward=1) == "accepted"
    assert totals(bandit) == (1, 1, 1, 1)


def nested(depth):
    return {"x": nested(depth - 1)} if depth else 1


def vector(id, *numbers):
    return {"id": id, "features": list(numbers)}


BAD_DECISIONS = {
    "actions": {"actions": []},
    "'a' more than once": {"actions": [*AB, {"id": "a"}]},
    "colour": {"actions": [{"id": "a", "colour": 1}]},
    "actions[0].id": {"actions": [{"id": 7}]},
    "$.id": {"actions": AB, "id": "x" * 257},
    "`context`, `big`": {"actions": AB, "context": {"big": 1e200}},
    "`actions[0].features`, `a.b[1]`": {"actions": [{"id": "a", "features": {"a": {"b": [1, -1e16]}}}]},
    "features[1]": {"actions": [vector("a", 1, 1e200)]},
    "got `bool`": {"actions": [vector("a", True)]},
    "lengths 1 and 2": {"actions": [vector("a", 1), vector("b", 1, 2)]},
    "on every action": {"actions": [vector("a", 1), {"id": "b"}]},
    "no `context`": {"actions": [vector("a", 1)], "context": {"x": 1}},
    "'b' has no `payoff`": {"actions": [{"id": "a", "payoff": 1}, {"id": "b"}]},
    "actions[0].payoff": {"actions": [{"id": "a", "payoff": -1}]},
    "more than 16 deep": {"actions": AB, "context": nested(20)},
    "more than 2000 features": {"actions": AB, "context": {f"f{i}": 1 for i in range(2001)}},
    "longer than 4096": {"actions": AB, "context": {"text": "x" * 5000}},
    "<= 2000": {"actions": [{"id": f"{i}"} for i in range(2001)]},
    "<= 512": {"actions": [vector("a", *range(513))]},
}


@pytest.mark.parametrize("cause", BAD_DECISIONS)
def test_a_bad_decision_names_its_cause_and_changes_nothing(make, cause):
    bandit = make()
    error = refusal(bandit, "decide", **BAD_DECISIONS[cause])
    assert error.code == "invalid_request" and cause in str(error)
    assert totals(bandit) == (0, 0, 0, 0)
