"""Why a decision was made, asked after the fact."""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies.simulation.worlds import Round
from tests.support import AB, eventually


def catch_up(service, name):
    """A worker may decide from its copy for a moment after the learner has moved on."""
    learned = service.settled(name)["learned"]
    eventually(lambda: service.decide(name)["version"] == learned)


def test_it_gives_the_reasons_and_says_which_model_they_are_from(service, new_bandit):
    name, paid = new_bandit(), {"phone": np.array([1.0, 0]), "desk": np.array([0, 1.0])}
    service.teach(name, [Round({"device": each}, AB, paid[each], paid[each]) for each in [*paid] * 100])
    catch_up(service, name)
    made = service.decide(name, context={"device": "phone"}, explain=True)

    def why():
        return service.get(f"/bandits/{name}/decisions/{made['id']}?explain=true").json()["why"]

    then = why()
    assert (then["model"], then["version"]) == ("then", made["version"])
    assert then["reasons"] == made["explanation"]["reasons"] and ["device"] in [
        each["features"] for each in then["reasons"]
    ]
    assert [(each["action"], each["probability"]) for each in then["forecasts"]] == [
        *zip("ab", made["probabilities"], strict=True)
    ]
    assert [each["mean"] for each in then["forecasts"]] == approx([1, 0], abs=0.2)
    service.reward(name, made["id"], 1)
    service.settled(name)
    assert (why()["model"], why()["exploring"]) == ("now", then["exploring"])


def test_whether_it_was_exploring_is_as_it_was_then(service, new_bandit):
    name, paid = new_bandit({"min_probability": 0.5}), np.array([1.0, 0])
    service.teach(name, [Round({}, AB, paid, paid)] * 50)
    made = {each["action"]: each["id"] for each in (service.decide(name) for _ in range(30))}
    service.teach(name, [Round({}, AB, paid[::-1], paid[::-1])] * 200)
    whys = [service.get(f"/bandits/{name}/decisions/{made[a]}?explain=true").json()["why"] for a in "ab"]
    assert [why["exploring"] for why in whys] == [False, True]
    assert whys[0]["forecasts"][0]["mean"] < whys[0]["forecasts"][1]["mean"]


def test_a_promoted_model_is_not_the_one_that_decided_though_it_has_its_version(service, new_bandit):
    live, staging, paid = new_bandit(), new_bandit(), np.array([1.0, 0])
    service.teach(live, [Round({}, AB, paid, paid)] * 10)
    service.teach(staging, [Round({}, AB, paid[::-1], paid[::-1])] * 10)
    catch_up(service, live)
    before = service.decide(live)
    backup = service.get(f"/bandits/{staging}/backup").content
    service.put(f"/bandits/{live}/model", content=backup).raise_for_status()
    whys = [
        service.get(f"/bandits/{live}/decisions/{made['id']}?explain=true").json()["why"]
        for made in (before, service.decide(live))
    ]
    assert [(why["model"], why["version"]) for why in whys] == [
        (model, before["version"]) for model in ("now", "then")
    ]


@pytest.mark.parametrize(("excluded", "filled"), [((["b"], []), [None, "b"]), (([], ["a"]), ["b", None])])
def test_a_page_with_an_empty_slot_is_explained_by_the_one_that_was_filled(
    service, new_bandit, excluded, filled
):
    name, paid = new_bandit(), np.array([0, 1.0])
    service.teach(name, [Round({}, AB, paid, paid)] * 50)
    catch_up(service, name)
    actions = [{"id": "a", "ends": "2020-01-01T00:00:00Z"}, {"id": "b"}]
    slots = [{"id": slot, "exclude": each} for slot, each in zip(("top", "side"), excluded, strict=True)]
    made = service.decide(name, actions, slots=slots, explain=True)
    assert [slot["action"] for slot in made["slots"]] == filled
    why = service.get(f"/bandits/{name}/decisions/{made['id']}?explain=true").json()["why"]
    assert why["forecasts"][1]["mean"] == made["explanation"]["forecasts"][1]["mean"] > 0.5
