"""What is particular to the in-process bandit."""

import doctest

import numpy as np
import pytest

from driftarm_policies import Bandit
from driftarm_policies.local import bandit as module
from tests.policies.kinds import saved
from tests.support import AB


def test_its_docstring():
    assert doctest.testmod(module) == (0, 4)


def test_numpy_values_are_welcome():
    bandit = Bandit()
    decision = bandit.decide(actions=[{"id": np.str_("a"), "features": np.arange(3, dtype=np.float32)}])
    bandit.reward(decision.id, np.int64(2))
    assert bandit.stats.reward_sum == 2


@pytest.mark.parametrize("value", [[0.5, np.nan], np.inf, object(), b"bytes", 10**30, "\ud800", 1j])
def test_what_json_cannot_carry_is_a_value_error(value):
    with pytest.raises(ValueError):
        Bandit().decide(actions=AB, context={"x": value})


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"polcy": {}}, "polcy"),
        ({"policy": {"kind": "magic"}}, "suplinucb"),
        ({"policy": {"restart": {"kind": "every"}}}, "rounds"),
        ({"min_probability": "0.1"}, "min_probability"),
        ({"rewards": {"range": [1, 5], "default_reward": 0}}, "default_reward"),
    ],
)
def test_a_bad_configuration_names_its_cause(config, cause):
    with pytest.raises(ValueError, match=cause):
        Bandit(config)


def test_theory_constants_refuse_vectors_far_from_unit_length():
    with pytest.raises(ValueError, match="Scale them"):
        Bandit({"policy": {"kind": "corral", "constants": "theory"}}).decide(
            actions=[{"id": "a", "features": [1e6]}]
        )


def test_decisions_never_rewarded_are_forgotten():
    seconds = iter(range(10**6))
    bandit = Bandit({"rewards": {"window_seconds": 50}}, clock=lambda: next(seconds))
    for _ in range(1000):
        bandit.decide(actions=AB)
    assert len(saved(bandit).records) == 99  # saving reads the clock once more


def test_a_loaded_bandit_keeps_its_stats_and_its_open_decisions(tmp_path):
    now = [1000.0]
    bandit = Bandit({"rewards": {"window_seconds": 50}}, clock=lambda: now[0])
    rewarded, early = bandit.decide(actions=AB), bandit.decide(actions=AB)
    bandit.reward(rewarded.id, 3)
    now[0] += 30
    late = bandit.decide(actions=AB)
    bandit.save(tmp_path / "bandit")

    now[0] = 0.0
    loaded = Bandit.load(str(tmp_path / "bandit"), clock=lambda: now[0])
    assert loaded.stats == bandit.stats and loaded.reward(rewarded.id, 3) == "duplicate"
    now[0] += 30
    assert loaded.reward(late.id, 1) == "accepted" and loaded.stats.reward_sum == 4
    with pytest.raises(ValueError, match="has closed"):
        loaded.reward(early.id, 1)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: b"", "not a file that"),
        (lambda data: data.replace(b"bandit 3", b"bandit 99", 1), "Upgrade"),
    ],
)
def test_a_spoiled_file_is_refused_by_its_cause(tmp_path, spoil, cause):
    Bandit().save(path := tmp_path / "bandit")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        Bandit.load(path)
