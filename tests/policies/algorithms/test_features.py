import numpy as np
import pytest
from pytest import approx

from driftarm_policies.algorithms.linear.arms import ArmScaler
from driftarm_policies.algorithms.linear.derived import MAX_EMBEDDINGS
from driftarm_policies.algorithms.linear.encoder import LinearEncoder
from driftarm_policies.algorithms.linear.rewards import RewardScale
from driftarm_policies.model.design.polynomial import Frame, RecentIntervals
from driftarm_policies.model.design.pool import MIN_IDLE_ROUNDS, IndexPool
from driftarm_policies.model.design.scales import Scale, VectorScales
from driftarm_policies.model.design.vocabulary import MAX_CATEGORIES, Vocabulary
from driftarm_policies.offers.forms import Named, NamedChoice, summarise
from driftarm_policies.offers.terms import flatten


class SmallEncoder(LinearEncoder):
    MAX_COLUMNS = 20


def test_flattening():
    features = {"user": {"age": 31, "vip": True, "city": None}, "tags": ["b", "a"], "xy": [1, 2.5], "no": []}
    assert flatten(features, "context") == [
        ("tags", "b"),
        ("tags", "a"),
        ("user.age", 31.0),
        ("user.vip", "true"),
        ("xy[0]", 1.0),
        ("xy[1]", 2.5),
    ]


def test_moments_match_numpy_even_far_from_zero():
    groups = 1.7e9 + np.random.default_rng(0).normal(size=(50, 7, 2))
    scalar, vector = Scale(), VectorScales()
    for group in groups:
        scalar.take(group[0, 0])
        vector.take(group[3:4], summarise(group, 3))
    assert scalar.deviation == approx(groups[:, 0, 0].std(), rel=1e-5)
    assert vector.table[:, 2] == approx(groups.std(axis=(0, 1)), rel=1e-5)
    assert vector.table[:, 1] == approx(groups.mean(axis=(0, 1)), abs=1e-4)


def test_a_recurring_category_enters_however_many_came_before():
    vocabulary = Vocabulary(IndexPool(256))
    for now in range(1, 500):
        vocabulary.observe([("country", f"c{now % 40}")], now)
    assert len(vocabulary.features["country"].indices) == 40
    assert vocabulary.crowded_features(now) == []


def test_one_feature_holds_a_bounded_share_and_gives_up_its_stalest():
    vocabulary = Vocabulary(IndexPool(256))
    for now in range(1, 3 * MIN_IDLE_ROUNDS):
        vocabulary.observe([("session", f"s{now // 4}")], now)
    held = vocabulary.features["session"].indices
    assert len(held) == MAX_CATEGORIES and "s0" not in held


def test_a_full_encoder_reuses_the_columns_of_actions_long_gone():
    encoder = SmallEncoder.empty()
    for t in range(3 * MIN_IDLE_ROUNDS):
        design = encoder.learn(NamedChoice(f"ad{t // 200}", [("device", "mobile")], [], []))
    assert len(encoder.columns) == 20 and design.values.tolist() == [[1, 1]]
    gone = encoder.encode(Named(["ad0"], [("device", "mobile")], [[]]))
    assert len(gone.columns) == 0


def test_the_scale_of_a_price_comes_from_those_offered_and_not_only_the_one_chosen():
    encoder = SmallEncoder.empty()
    for t in range(200):
        encoder.learn(NamedChoice("a", [], [("price", 30.0)], [("price", 10.0 + 10 * (t % 5))]))
    assert encoder.actions.features["price"].moments.deviation == approx(10)


def test_an_encoder_says_when_it_has_overflowed():
    encoder = SmallEncoder.empty()
    for t in range(11):
        assert not encoder.overflowed
        encoder.select(encoder.learn(NamedChoice(f"ad{t}", [("device", "mobile")], [], [])), 0.0)
    assert encoder.overflowed


USUAL_VALUES = {
    "normal": lambda rng: rng.normal(40, 10, 2000),
    "mostly zero": lambda rng: 1.0 * (rng.random(2000) < 0.02),
    "slow": lambda rng: np.repeat(rng.normal(15, 5, 20), 100),
    "clock": lambda rng: 1.7e9 + np.arange(2000.0),
}


@pytest.mark.parametrize("values", USUAL_VALUES)
@pytest.mark.parametrize("place", [0, 1, 2, 7, 8, 9, 1500])
def test_one_odd_value_leaves_a_scale_as_it_was(values, place):
    usual, scale = USUAL_VALUES[values](np.random.default_rng(place)), Scale()
    assert not any(scale.take(value) for value in np.insert(usual, place, 1e12).tolist())
    assert scale.deviation == approx(usual.std(), rel=0.25)
    assert scale.mean == approx(usual.mean(), abs=0.1 * usual.std())


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ([(10, 50)] * 31 + [(10, 200)] + [(10, 50)], (10, 50)),
        ([(10, 200)] + [(10, 50)] * 31, (10, 50)),
        ([(10, 50)] * 300 + [(10, 200)] * 300, (10, 330)),
        ([(10, 50)] * 300 + [(1000, 5000)] * 600, (10, 5130)),
        ([(0, 5e-324)] + [(-1e15, 1e15)] * 31, (-1e15, 1e15)),
    ],
)
def test_the_frame_follows_the_usual_interval(intervals, expected):
    recent, frame = RecentIntervals(), None
    for interval in intervals:
        frame = recent.follow(frame, Frame(*interval))
    assert (frame.low, frame.high) == approx(expected, rel=0.15)


def test_rewards_are_believed_from_their_fourth_time_at_any_size_within_reason():
    scale = RewardScale()
    believed = [scale.believe(100.0 if t % 500 == 499 else t % 2, 0)[0] for t in range(3000)]
    assert believed[499] < 5 and believed[1999::500] == [100] * 3


def test_the_first_rewards_are_all_believed_and_one_that_stood_alone_is_then_forgotten():
    scale, rewards = RewardScale(), [1e12] + [1 + t % 5 / 100 for t in range(99)]
    believed, mistaken = zip(*(scale.believe(reward, 0) for reward in rewards), strict=True)
    assert list(believed) == rewards and sum(mistaken) == 1 and scale.deviation < 0.02


def test_the_scale_starts_again_when_a_spell_has_ended():
    rewards, scale = np.random.default_rng(0).lognormal(size=3000), RewardScale()
    rewards[500:1000] *= 100
    mistaken = [t for t, reward in enumerate(rewards.tolist()) if scale.believe(reward, int(t >= 1020))[1]]
    assert mistaken == [1020] and scale.deviation == approx(rewards[1000:].std(), rel=0.2)


def learn(scaler, action, context, reward, features=None):
    terms = flatten(features or {}, "features")
    return scaler.learn(NamedChoice(action, flatten(context, "context"), terms, terms), reward, raw=False)


@pytest.mark.parametrize("name", ["a", "z"])
def test_a_number_in_a_crowd_earns_its_columns_and_the_rest_are_named(name):
    rng, scaler, names = np.random.default_rng(0), ArmScaler(), [f"n{i}" for i in range(200)]
    for t in range(500):
        context = dict(zip([name, *names], rng.normal(size=201).tolist(), strict=True))
        learn(scaler, "ab"[t % 2], context, context[name] * (-1) ** t + rng.normal())
    assert len(scaler.encoder.columns) < 12
    assert set(names) >= set(crowded := scaler.encoder.crowded_features()) and len(crowded) > 190


def test_a_late_feature_and_a_late_id_take_the_columns_of_least_use():
    rng, scaler = np.random.default_rng(0), ArmScaler()
    for t in range(2000):
        action, late = int(rng.integers(9 if t >= 1900 else 8)), rng.normal()
        context = {f"n{i}": x for i, x in enumerate(rng.normal(size=70).tolist())}
        context |= {"z": late} if t >= 500 else {}
        learn(
            scaler, f"id{action}", context, context["n0"] + (t >= 500) * late * (-1) ** action + rng.normal()
        )
    encoder = scaler.encoder
    assert len(encoder.columns) == encoder.MAX_COLUMNS and "n1" in encoder.crowded_features()
    held = set(zip(*encoder.columns.owners.tolist(), strict=True))
    ids = encoder.actions.features["(id)"].indices
    for name in ("n0", "z"):
        [index] = encoder.context.features[name].indices.values()
        assert all((ids[f"id{action}"], index) in held for action in range(8))
    assert (ids["id8"], 0) in held


def test_embeddings_past_the_bound_or_of_another_length_are_named():
    rng, scaler = np.random.default_rng(0), ArmScaler()
    for t in range(40):
        context = {f"e{i}": rng.normal(size=20).tolist() for i in range(MAX_EMBEDDINGS + 1)}
        example = learn(scaler, "a", context, t % 2, {"item": rng.normal(size=20 + (t > 0)).tolist()})
    assert scaler.encoder.crowded_features() == [f"e{MAX_EMBEDDINGS}", "item"]
    assert len(example.arm.columns) == 1 + 16 * MAX_EMBEDDINGS


def test_a_list_that_has_been_read_by_position_is_still_read_that_way():
    scaler, rng = ArmScaler(), np.random.default_rng(0)
    learn(scaler, "a", {f"old[{i}]": 0.0 for i in range(20)}, 0)
    for t in range(40):
        example = learn(scaler, "a", {"old": rng.normal(size=20).tolist()}, t % 2)
    assert len(example.arm.columns) == 21 and not scaler.encoder.context_reader.embeddings
