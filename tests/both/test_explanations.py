"""Why an action was chosen, and which features matter."""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies import Bandit
from driftarm_policies.simulation.play import play
from driftarm_policies.simulation.worlds import Round
from tests.both.test_rollout import ABC
from tests.support import AB, eventually

TOPICS = ["sport", "food", "travel"]


def visit(rng, useless=15):
    """`device` and `topic` decide the best action, `member` moves all alike, and ids never recur."""
    device, member = rng.integers(3), rng.random() < 0.5
    context = {"device": f"d{device}", "member": member}
    context |= {f"n{i}": rng.normal() if i % 2 else f"v{rng.integers(4)}" for i in range(useless)}
    topics = rng.permutation(3)
    actions = [{"id": f"{rng.integers(10**9)}", "features": {"topic": TOPICS[topic]}} for topic in topics]
    means = 0.1 + 0.3 * (topics == device) + 0.3 * member
    return Round(context, actions, means, rng.binomial(1, means).astype(float))


def test_the_features_that_decide_come_first_and_the_forecast_is_near_the_truth(tmp_path):
    rng, bandit, errors, leading = np.random.default_rng(0), Bandit(seed=0), [], []
    sum(play(bandit, [visit(rng) for _ in range(8_000)]))
    first, second, *others = bandit.features()
    assert {(each.name, each.side, each.kind) for each in (first, second)} == {
        ("device", "context", "category"),
        ("topic", "action", "category"),
    }
    # Scrambled, either makes the choice wrong two times in three.
    assert [first.importance, second.importance] == approx([0.2, 0.2], abs=0.05)
    assert len(others) == 16 and max(each.importance for each in others) < 0.01
    bandit.save(tmp_path / "bandit")
    assert Bandit.load(tmp_path / "bandit").features() == [first, second, *others]

    for context, actions, means, *_ in (visit(rng) for _ in range(50)):
        decision = bandit.decide(context=context, actions=actions, explain=True)
        chosen = [action["id"] for action in actions].index(decision.action)
        explanation = decision.explanation
        errors.append(abs(explanation.forecasts[chosen].mean - means[chosen]))
        assert explanation.exploring == (means[chosen] < means.max())
        leading.append(explanation.reasons[0])
    assert np.mean(errors) < 0.08
    assert all(reason.features == ["device", "topic"] for reason in leading)
    assert np.median([reason.effect for reason in leading]) == approx(0.2, abs=0.05)


@pytest.mark.parametrize(
    ("fields", "forecasts", "features"),
    [
        ({"actions": [{"id": "a", "features": [0, 1]}, {"id": "b", "features": [1, 1]}]}, 2, {"[0]", "[1]"}),
        (
            {"actions": [{"id": "a", "payoff": 1}, {"id": "b", "payoff": 9}], "baseline": "a"},
            2,
            {"(payoff)", "(baseline)"},
        ),
        (
            {"actions": ABC, "slots": [{"id": "top", "exclude": ["a"]}], "context": {"e": [1] * 8}},
            3,
            {"(slot)", "e"},
        ),
        (
            {
                "action_set": {"kind": "interval", "low": 1, "high": 2, "step": 0.5, "cost": 1},
                "context": {"x": 1},
            },
            3,
            {"x"},
        ),
        ({"action_set": {"kind": "interval", "low": 1, "high": 2, "payoff": "action"}}, None, set()),
        ({"action_set": {"kind": "box", "low": [0] * 9, "high": [1] * 9}}, 1, {f"[{i}]" for i in range(9)}),
    ],
)
def test_every_form_of_request_is_explained_as_the_watching_models_view(fields, forecasts, features):
    bandit = Bandit({"policy": {"kind": "squarecb"}}, seed=0)
    assert "no forecast" in bandit.decide(**fields, explain=True).explanation.note
    for turn in range(20):
        bandit.reward(bandit.decide(**fields).id, turn % 2)
    decision = bandit.decide(**fields, explain=True)
    assert len(decision.explanation.forecasts) == (forecasts or len(decision.support))
    assert (
        decision.explanation.forecasts[-1].std >= 0 and "only watches `squarecb`" in decision.explanation.note
    )
    assert {each.name for each in bandit.features()} == features


def test_a_feature_that_is_not_learned_in_full_says_so():
    bandit = Bandit(seed=0)
    for turn in range(300):
        bandit.reward(bandit.decide(actions=AB, context={"request": f"r{turn}", "x": turn % 3}).id, turn % 2)
    assert {each.name: bool(each.note) for each in bandit.features()} == {"request": True, "x": False}


def test_a_retry_is_explained_though_an_offered_action_is_not_stored():
    bandit = Bandit(seed=0)
    bandit.put_actions(AB)
    for turn in range(20):
        bandit.reward(bandit.decide(actions=["a", "b"]).id, turn % 2)
    first, again = (bandit.decide(id="v", actions=["a", "b", "gone"], explain=True) for _ in range(2))
    assert again.explanation == first.explanation
    assert [each.mean is None for each in again.explanation.forecasts] == [False, False, True]

    bandit.delete_action(first.action)
    late = bandit.decide(id="v", actions=["a", "b", "gone"], explain=True).explanation
    assert "deleted" in late.note and not late.reasons


def test_over_http(service, new_bandit):
    name, rng = new_bandit(), np.random.default_rng(0)
    assert "no recent decisions" in service.get(f"/bandits/{name}/features").json()["note"]
    service.teach(name, [visit(rng, useless=2) for _ in range(600)])
    eventually(lambda: service.decide(name)["version"] == 600)
    report = service.get(f"/bandits/{name}/features").json()
    assert {each["name"] for each in report["features"][:2]} == {"device", "topic"} and report["note"] is None

    context, actions, *_ = visit(rng, useless=2)
    plain, asked = (service.decide(name, actions, context=context, id="x", explain=e) for e in (False, True))
    assert asked.pop("explanation")["reasons"][0]["features"] == ["device", "topic"] and asked == plain
