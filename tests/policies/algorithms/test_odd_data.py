"""The data that people really send: odd values, new units, crowds of features, and text.

Each world has two actions, so a policy that a fault has undone chooses the best one half of the time.
"""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies.simulation.play import play, uniform_regret
from driftarm_policies.simulation.worlds import linear
from tests.policies import odd_worlds as worlds

KINDS = ["adaptive", "linucb", "suplinucb", "squarecb", "corral"]
READ_DATA_AS_LINUCB = {"suplinucb", "squarecb", "corral"}
SEED = 1

each_kind = pytest.mark.parametrize("kind", KINDS)


def cases(names, first, *others):
    """Every kind meets the first case. The others test how data is read, so one kind stands for its like."""
    rest = [(kind, *case) for kind in KINDS if kind not in READ_DATA_AS_LINUCB for case in others]
    return pytest.mark.parametrize(f"kind, {names}", [(kind, *first) for kind in KINDS] + rest)


def assert_learned(kind, rights, last=200):
    """Even on clean data, suplinucb's stages are still exploring after so few rounds."""
    assert rights[-last:].mean() > (0.65 if kind == "suplinucb" else 0.85)


def once(when, odd):
    return lambda t, value: odd if t == when else value


@cases("form, when, odd", ("context", 100, 999_999.0), ("context", 0, 1e12), ("vector", 100, -1e12))
def test_one_odd_feature_value_changes_nothing_for_long(kind, form, when, odd):
    assert_learned(kind, worlds.ages(kind, SEED, 400, once(when, odd), form))


@cases("form, factor", ("context", 0.01), ("vector", 100), ("named", 0.01))
def test_a_new_unit_is_mended_within_a_thousand_rounds(kind, form, factor):
    assert_learned(kind, worlds.ages(kind, SEED, 1300, lambda t, age: age * factor ** (t >= 300), form))


@each_kind
def test_a_third_reward_value_is_a_small_update(kind):
    bandit = worlds.bandit_of(kind, SEED)
    assert_learned(kind, worlds.devices(bandit, SEED, 340, once(300, 2.0)), last=40)
    assert bandit.stats.restarts == 0


@cases("when, odd", (100, 1e12), (0, 1e12), (100, -1000.0))
def test_one_huge_reward_changes_nothing_for_long(kind, when, odd):
    bandit = worlds.bandit_of(kind, SEED)
    assert_learned(kind, worlds.devices(bandit, SEED, 400, once(when, odd)))
    # `adaptive` takes its unit from the first rewards, so it has to start its model of amounts again.
    assert bandit.stats.restarts == ((kind, when) == ("adaptive", 0))


@each_kind
def test_a_large_reward_that_recurs_is_believed(kind):
    assert worlds.jackpots(kind, SEED, 900)[-200:].mean() > 0.4  # disbelief leaves it 0.1 at most


@each_kind
def test_after_a_spell_of_bad_rewards_it_starts_again_and_says_so(kind):
    """The best actions swap as the spell ends, so nothing learned during it can help."""
    bandit = worlds.bandit_of(kind, SEED)
    rights = worlds.devices(bandit, SEED, 1100, lambda t, r: r * 100 ** (100 <= t < 500), flips_at=500)
    assert_learned(kind, rights)
    assert bandit.stats.restarts > 0


@each_kind
def test_losses_are_learned_as_gains_are(kind):
    gains = worlds.devices(worlds.bandit_of(kind, SEED), SEED, 200)
    losses = worlds.devices(worlds.bandit_of(kind, SEED), SEED, 200, lambda t, reward: reward - 1)
    assert losses.mean() == approx(gains.mean(), abs=0.05)


@cases("side", ("context",), ("action",))
def test_a_crowd_of_useless_numbers_costs_little_even_if_their_names_come_first(kind, side):
    assert_learned(kind, worlds.crowd(kind, SEED, 160, noise=384, side=side, name="zone"), last=80)


@cases("count, rounds", (2, 250), (40, 1200))
def test_indicators_are_learned(kind, count, rounds):
    assert_learned(kind, worlds.rooms(kind, SEED, rounds, count, lambda room: {f"room={room}": 1}))


@each_kind
def test_the_words_of_a_title_help(kind):
    assert_learned(kind, worlds.titles(kind, SEED, 400), last=150)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in READ_DATA_AS_LINUCB])
def test_embeddings_of_a_user_and_an_item_are_matched(kind):
    assert worlds.embeddings(kind, SEED, 700, 128)[-300:].mean() > 0.62  # four standard errors above chance


@cases("when", (100,), (0,))
def test_one_wide_range_changes_nothing_for_long(kind, when):
    def prices(t):
        return {"low": 10, "high": 200 if t == when else 50, "step": 1}

    def miss(seed):
        played = worlds.interval(kind, seed, 300, prices, lambda x: max(1 - (x / 30 - 1) ** 2, 0), noise=0.1)
        return np.abs(played[-100:] - 30).mean()

    # In 300 rounds the default misses by more on about one seed in three.
    seeds = range(7) if kind == "adaptive" else [SEED]
    assert np.median([miss(seed) for seed in seeds]) < 5  # uniform play misses by 10


@each_kind
def test_a_peak_near_the_edge_is_found(kind):
    ticks = {"low": 0, "high": 2, "step": 0.02}
    played = worlds.interval(kind, SEED, 500, lambda t: ticks, lambda x: -((x / 2 - 0.1) ** 2), noise=0.002)
    assert np.median(played[-200:]) / 2 == approx(0.1, abs=0.0201)


def test_theory_constants_are_not_restarted_in_a_still_world():
    bandit = worlds.bandit_of("suplinucb", SEED, constants="theory", restart={"kind": "on_drift"})
    rounds = list(linear(np.random.default_rng(SEED), 2000, dimension=3))
    assert sum(play(bandit, rounds)) < 0.8 * uniform_regret(rounds) and bandit.stats.restarts == 0
