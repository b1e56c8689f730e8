import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm_policies import Bandit
from driftarm_policies.api.messages import Action, Question
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine import choosing
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.offers.catalogue import filled_in, flat_action, pack_action, spelled_out
from driftarm_policies.offers.reading import read_offer

LEAVES = st.sampled_from([None, True, 1, 2.5, "x", ["y", "x", 3], [0.5] * 8])
NAMES = st.sampled_from("abc")
FEATURES = st.dictionaries(NAMES, st.recursive(LEAVES, lambda inner: st.dictionaries(NAMES, inner)))


@given(st.none() | FEATURES, st.none() | FEATURES, st.none() | st.just(2.0))
def test_an_export_reads_as_the_offer_did(stored, override, payoff):
    base, sent = Action("a", stored, 1.0), Action("a", override, payoff)
    filled = filled_in(Question(actions=[sent]), {"a": flat_action(pack_action(base, "a"))}, stand_ins=False)
    exported = Question(actions=[spelled_out(sent, base)])
    assert read_offer(filled).packed(deferred=False) == read_offer(exported).packed(deferred=False)


@pytest.mark.parametrize("features", [lambda i: {"size": i, "kind": f"k{i % 2}"}, lambda i: [1.0, i / 4]])
def test_stored_actions_decide_as_sent_ones_do_and_are_saved(tmp_path, features):
    actions = [{"id": f"a{i}", "features": features(i), "payoff": i + 1} for i in range(4)]
    sent, stored = Bandit(seed=1), Bandit(seed=1)
    stored.put_actions(actions)
    stored.save(tmp_path / "bandit")
    stored = Bandit.load(tmp_path / "bandit")
    for _ in range(30):
        decision = sent.decide(actions=actions)
        assert stored.decide(actions=[each["id"] for each in actions]) == decision
        for bandit in (sent, stored):
            bandit.reward(decision.id, float(decision.action == "a1"))


def test_a_bad_put_changes_nothing_and_a_retry_survives_a_deletion():
    bandit = Bandit()
    with pytest.raises(ValueError, match=r"actions\[1\]"):
        bandit.put_actions([{"id": "a"}, {"id": "b", "features": {"x": 1e99}}])
    with pytest.raises(ValueError, match="'a', which is not stored"):
        bandit.decide(actions=["a"])
    bandit.put_actions([{"id": "a"}])
    first = bandit.decide(actions=["a"], id="1")
    bandit.delete_action("a")
    assert bandit.decide(actions=["a"], id="1") == first


def test_large_offers_are_sampled_more_rarely_and_weigh_more():
    config, rng = BanditConfig(), np.random.default_rng(0)
    snapshot = first_snapshot(config.policy, 0)
    offer = read_offer(Question(actions=[Action(str(i), {"e": [0.5] * 4096}) for i in range(8)]))
    tickets = [choosing.choose(config, snapshot, offer, rng)[1] for _ in range(2_000)]
    weights = [each.weight for ticket in tickets if (each := ticket.sampled_offer) and each.weight]
    assert len(weights) < 50
    assert sum(weights) == pytest.approx(2_000, rel=0.5)
