import numpy as np
import pytest
from pytest import approx

from driftarm_policies.features.encoder import Encoder
from driftarm_policies.features.polynomial import Frame, RecentIntervals
from driftarm_policies.features.scales import Scale, VectorScales, summarise
from driftarm_policies.features.slots import MIN_IDLE_ROUNDS, Slots
from driftarm_policies.features.vocabulary import MAX_CATEGORIES, Vocabulary
from driftarm_policies.forms import Named, NamedChoice
from driftarm_policies.model.dense.encoder import ModelEncoder
from driftarm_policies.protocol.terms import flatten


class SmallEncoder(Encoder):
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
    vocabulary = Vocabulary(Slots(256))
    for now in range(1, 500):
        vocabulary.observe([("country", f"c{now % 40}")], now)
    assert len(vocabulary.features["country"].slots) == 40
    assert vocabulary.crowded_features() == []


def test_one_feature_holds_a_bounded_share_and_gives_up_its_stalest():
    vocabulary = Vocabulary(Slots(256))
    for now in range(1, 3 * MIN_IDLE_ROUNDS):
        vocabulary.observe([("session", f"s{now // 4}")], now)
    held = vocabulary.features["session"].slots
    assert len(held) == MAX_CATEGORIES and "s0" not in held


def test_a_full_encoder_reuses_the_columns_of_actions_long_gone():
    encoder = SmallEncoder.empty()
    for t in range(3 * MIN_IDLE_ROUNDS):
        design = encoder.learn(NamedChoice(f"ad{t // 200}", [("device", "mobile")], [], []))
    assert len(encoder.columns) == 20 and design.values.tolist() == [[1, 1]]
    gone = Named(["ad0"], [("device", "mobile")], [[]]).encode(encoder)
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
        encoder.learn(NamedChoice(f"ad{t}", [("device", "mobile")], [], []))
    assert encoder.overflowed


def test_the_dense_encoder_reads_only_the_embeddings_that_format_1_met():
    encoder = ModelEncoder.empty()
    encoder.learn(NamedChoice("a", [(f"old[{i}]", 0.0) for i in range(8)], [], []))
    encoder.learn(NamedChoice("a", flatten({"old": [1.0] * 8, "new": [1.0] * 8}, "context"), [], []))
    assert {name: each.moments.count for name, each in encoder.context.features.items()} == {
        f"old[{i}]": 2 for i in range(8)
    }
    assert not encoder.overflowed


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


def test_a_scale_of_format_1_goes_on_from_its_moments():
    varied, constant = Scale(1000, 40.0, 10.0), Scale(999, 0.0, 0.0)
    varied.take(1e12)
    constant.take(1.0)
    assert (varied.mean, varied.deviation) == approx((40, 10), rel=0.01)
    assert (constant.mean, constant.deviation) == approx((0.001, 0.001**0.5), rel=0.01)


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
