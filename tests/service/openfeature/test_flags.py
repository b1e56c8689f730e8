"""OpenFeature's remote evaluation protocol, through its real Python provider."""

import pytest
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

from tests.support import AB


@pytest.fixture
def flags(service):
    api.set_provider(provider := OFREPProvider(service.url))
    yield api.get_client()
    api.clear_providers()
    provider.session.close()


@pytest.fixture
def flag(service, new_bandit):
    service.put(f"/bandits/{(name := new_bandit())}/actions", json={"actions": AB}).raise_for_status()
    return name


def test_a_flag_learns_from_rewards_by_unit(service, flags, flag):
    rights = []
    for visit in range(150):
        device, best = [("phone", "a"), ("desk", "b")][visit % 2]
        got = flags.get_string_details(flag, "fallback", EvaluationContext(f"v{visit}", {"device": device}))
        rights.append(got.value == got.variant == best)
        reply = service.post("/reward", json={"bandit": flag, "unit": f"v{visit}", "reward": int(rights[-1])})
        assert reply.json() == {"status": "accepted", "id": got.flag_metadata["id"]}
        if visit % 10 == 0:
            service.settled(flag)
    assert sum(rights[-50:]) > 40
    found = service.get(f"/bandits/{flag}/decisions/{got.flag_metadata['id']}").json()
    assert found["context"] == {"device": "desk"}


def test_only_eligible_actions_are_given_and_with_none_the_default_is(service, flags, flag):
    service.delete(f"/bandits/{flag}/actions/a")
    service.put(
        f"/bandits/{flag}/actions", json={"actions": [{"id": "b", "cap": {"count": 1, "seconds": 60}}]}
    )
    got = [flags.get_string_details(flag, "fallback", EvaluationContext("ann")) for _ in range(2)]
    assert [(each.value, each.reason, each.error_code) for each in got] == [
        ("b", "SPLIT", None),
        ("fallback", "DEFAULT", None),
    ]


def test_a_flag_can_be_rolled_out_beside_a_baseline(service, flags, flag):
    service.patch(f"/bandits/{flag}", json={"rollout": {"share": 0}})
    got = flags.get_string_details(flag, "a", EvaluationContext("ann", {"driftarm.baseline": "a"}))
    assert (got.value, got.flag_metadata["group"]) == ("a", "baseline")


def test_each_refusal_reaches_the_caller_with_its_cause(flags, flag, new_bandit):
    for name, context, code, cause in [
        ("no.such-flag", EvaluationContext("ann"), "FLAG_NOT_FOUND", "No `bandit`"),
        ("no-such-flag", EvaluationContext("ann"), "FLAG_NOT_FOUND", "No `bandit`"),
        (flag, EvaluationContext(), "TARGETING_KEY_MISSING", "`targetingKey`"),
        (flag, EvaluationContext("ann", {"age": 1e300}), "INVALID_CONTEXT", "age"),
        (new_bandit(), EvaluationContext("ann"), "GENERAL", "stored actions"),
    ]:
        got = flags.get_string_details(name, "fallback", context)
        assert (got.value, got.error_code.value) == ("fallback", code) and cause in got.error_message


def test_bulk_evaluation_is_refused_and_records_nothing(service, flag):
    reply = service.post("/ofrep/v1/evaluate/flags", json={"context": {"targetingKey": "ann"}})
    assert reply.status_code == 400 and "nobody saw" in reply.json()["errorDetails"]
    assert service.post(f"/ofrep/v1/evaluate/flags/{flag}", content="{").json()["errorCode"] == "PARSE_ERROR"
    assert service.stats(flag)["decisions"] == 0
