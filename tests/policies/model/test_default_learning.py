"""What a bandit with no configuration learns from the features and rewards that people really send."""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies import Bandit
from driftarm_policies.model.features.entries import SCORE
from driftarm_policies.model.features.featurizer import Featurizer
from driftarm_policies.offers.forms import Named
from driftarm_policies.simulation.play import play, uniform_regret
from driftarm_policies.simulation.worlds import Round
from tests.policies.kinds import saved

AB = [{"id": "a"}, {"id": "b"}]
ABCD = [{"id": name} for name in "abcd"]


@pytest.fixture
def seed():
    return 1


def clicks(rng, context, actions, best, good=0.9, bad=0.1):
    means = np.where(np.arange(len(actions)) == best, good, bad)
    return Round(context, actions, means, rng.binomial(1, means))


def late_regret(bandit, rounds, last):
    """Of the last rounds, as a share of uniform play's."""
    return sum(list(play(bandit, rounds))[-last:]) / uniform_regret(rounds[-last:])


def tags(rng):
    """One of six tags decides."""
    best = rng.integers(2)
    own = [f"tag{i}" for i in rng.choice(200, 5, replace=False)] + [f"cue{2 * rng.integers(5) + best}"]
    return clicks(rng, {"tags": rng.permutation(own).tolist()}, AB, best)


def titles(rng):
    """No title comes twice, and one of its words says whether it is the better."""

    def title(cues):
        return " ".join(rng.permutation([*(f"word{i}" for i in rng.integers(300, size=5)), rng.choice(cues)]))

    best, cues = rng.integers(2), (["old", "dull", "terms"], ["Free", "FREE!", "new"])
    actions = [{"id": "ab"[i], "features": {"title": title(cues[int(i == best)])}} for i in range(2)]
    return clicks(rng, {}, actions, best)


def indicators(rng):
    room = rng.integers(40)
    return clicks(rng, {f"room={room}": 1}, AB, room % 2)


def with_noise(rng, context):
    return (
        context
        | {f"n{i}": rng.normal() for i in range(10)}
        | {f"c{i}": f"v{rng.integers(5)}" for i in range(10)}
    )


MIX = np.random.default_rng(0).normal(size=(3, 256))


def embedding(rng):
    """A hidden trait of the user decides."""
    traits = rng.normal(size=3)
    return clicks(rng, with_noise(rng, {"user": rng.normal(traits @ MIX).tolist()}), AB, traits[0] > 0)


def matched_embeddings(rng):
    """Items never recur, and the best is the one whose hidden traits agree most with the user's."""
    traits = rng.normal(size=(5, 3))
    user, *items = rng.normal(traits @ MIX).tolist()
    actions = [{"id": f"item{rng.integers(10**9)}", "features": {"item": item}} for item in items]
    means = 1 / (1 + np.exp(-2 * traits[1:] @ traits[0]))
    return Round(with_noise(rng, {"user": user}), actions, means, rng.binomial(1, means))


def band(rng):
    """No straight line in the age can tell the band from the rest."""
    age = rng.uniform(18, 70)
    return clicks(rng, {"age": age}, AB, 31 < age < 57)


def rule(rng):
    age, device = rng.uniform(18, 70), rng.integers(2)
    return clicks(rng, {"age": age, "device": f"d{device}"}, AB, (age > 44) ^ device)


def product(rng):
    x, y = rng.normal(size=2)
    return clicks(rng, {"x": x, "y": y}, AB, x * y > 0)


def number_as_text(rng):
    price = rng.uniform(10, 200)
    return clicks(rng, {"price": f"{price:.2f}"}, AB, price > 80)


STORES = np.random.default_rng(0).integers(2, size=80)


def code_as_number(rng):
    store = int(rng.integers(len(STORES)))
    return clicks(rng, {"store": 1000 + store}, AB, STORES[store])


def japanese_titles(rng):
    """No title comes twice, and none has a space."""

    def title(cue):
        kanji = [chr(0x4E00 + i) for i in rng.integers(300, size=8)]
        return "".join([*kanji[:4], cue, *kanji[4:]])

    best = rng.integers(2)
    actions = [
        {"id": "ab"[i], "features": {"title": title("無料" if i == best else "規約")}} for i in range(2)
    ]
    return clicks(rng, {}, actions, best)


def matched_tags(rng):
    """There are too many tags to learn each pair, and the best action has the one that the reader likes."""
    best, tags = rng.integers(2), [f"tag{i}" for i in rng.choice(5_000, 2, replace=False)]
    actions = [{"id": "ab"[i], "features": {"tag": tags[i]}} for i in range(2)]
    return clicks(rng, {"likes": tags[best]}, actions, best)


def last_of_many(rng):
    """The last of 80 categories decides, and only together with a category of actions that never recur."""
    values = rng.integers(2, size=80)
    actions = [{"id": f"item{rng.integers(10**9)}", "features": {"kind": kind}} for kind in "ab"]
    return clicks(rng, {f"c{i:02}": f"v{value}" for i, value in enumerate(values)}, actions, values[-1])


SHAPES = [tags, titles, indicators, embedding, matched_embeddings, band, rule, product]
SHAPES += [number_as_text, code_as_number, japanese_titles, matched_tags, last_of_many]


@pytest.mark.parametrize("world", SHAPES)
def test_each_shape_of_feature_is_learned(world, seed):
    rng = np.random.default_rng(seed)
    assert late_regret(Bandit(seed=seed), [world(rng) for _ in range(1500)], 500) < 0.3


def test_each_of_two_thousand_values_of_a_category_is_learned(seed):
    rng, bandit = np.random.default_rng(seed), Bandit(seed=seed)
    likes = rng.integers(2, size=2000)
    cities = np.concatenate([rng.permutation(2000) for _ in range(4)])
    rounds = [clicks(rng, {"city": f"city{i}"}, AB, likes[i], 1, 0) for i in cities]
    assert late_regret(bandit, rounds, 2000) < 0.3


def contents(bandit):
    """Each save numbers a large table's segments afresh, so their names are left out."""
    return sorted(data for name, data in saved(bandit).snapshot.items() if name != b"manifest")


def test_deciding_and_reloading_change_nothing_whatever_the_features(seed, tmp_path):
    rng, twin, reloaded = np.random.default_rng(seed), Bandit(seed=seed), Bandit(seed=seed)
    for t in range(200):
        world = SHAPES[t % 8]
        context, actions, _, rewards, _ = (embedding if world is matched_embeddings and t < 150 else world)(
            rng
        )
        offer = {"actions": actions, "context": context}
        if t % 15 == 0:
            reloaded.save(tmp_path / "bandit")
            reloaded = Bandit.load(tmp_path / "bandit")
            before = contents(reloaded)
        decisions = [bandit.decide(**offer) for bandit in (twin, reloaded)]
        assert t % 15 or contents(reloaded) == before
        assert decisions[0].probabilities == approx(decisions[1].probabilities, abs=1e-12)
        reward = rewards[0] * rng.lognormal()
        for bandit in (twin, reloaded):
            bandit.reward(decisions[0].id, reward)


def devices(rng, count, paid=lambda reward: reward):
    rounds = [clicks(rng, {"device": f"d{i}"}, ABCD, i, 0.5, 0.2) for i in rng.integers(3, size=count)]
    return [each._replace(rewards=paid(each.rewards)) for each in rounds]


def test_a_third_reward_value_is_a_small_update(seed):
    rng, bandit = np.random.default_rng(seed), Bandit(seed=seed)
    before = late_regret(bandit, devices(rng, 2000), 500)
    sum(play(bandit, devices(rng, 1, lambda rewards: np.full(4, 2))))
    assert late_regret(bandit, devices(rng, 200), 200) < before + 0.1


def test_losses_are_learned_as_fast_as_gains(seed):
    def regret(paid):
        rngs = [np.random.default_rng([seed, i]) for i in range(4)]
        return sum(sum(play(Bandit(seed=seed), devices(rng, 800, paid))) for rng in rngs)

    assert regret(lambda rewards: rewards - 1) < 1.4 * regret(lambda rewards: rewards)


@pytest.mark.parametrize("seed", [0, 3])  # in the second, the fall is first blamed on one action
def test_a_spell_of_rewards_a_hundred_times_too_large_is_reported_and_soon_over(seed):
    rng, bandit = np.random.default_rng(seed), Bandit(seed=seed)
    sum(play(bandit, devices(rng, 1000) + devices(rng, 1000, lambda rewards: 100 * rewards)))
    assert late_regret(bandit, devices(rng, 700), 500) < 0.25 and bandit.stats.restarts > 0


@pytest.mark.parametrize("seed", range(3))  # luck alone finds the place in some
def test_it_is_not_sure_where_it_has_not_looked(seed):
    rng, rounds = np.random.default_rng(seed), []
    for x in rng.random(4000):
        means = np.array([1.1, 1, 1, 30 if x > 0.85 else 1])
        rounds.append(Round({"x": x}, ABCD, means, rng.normal(means, 0.01)))
    assert late_regret(Bandit(seed=seed), rounds, 1000) < 0.2


def test_a_peak_near_the_edge_is_found(seed):
    rng, bandit, played = np.random.default_rng(seed), Bandit(seed=seed), []
    for _ in range(1000):
        decision = bandit.decide(action_set={"kind": "interval", "low": 0, "high": 2, "step": 0.02})
        played.append(decision.action / 2)
        bandit.reward(decision.id, rng.normal(-((played[-1] - 0.1) ** 2), 0.002))
    assert np.median(played[-300:]) == approx(0.1, abs=0.0201)


@pytest.mark.parametrize("buys", [[0.2, 0.2, 0.2, 0.2], [0.02, 0.6, 0.1, 0.1]], ids=["alike", "unlike"])
def test_the_true_objective_earns_as_much_as_clicks_alone_or_more(buys, seed):
    """A click pays 1, and a purchase adds 10. The first action is clicked most."""
    rng, rates = np.random.default_rng(seed), np.array([0.3, 0.2, 0.1, 0.1])
    means = rates * (1 + 10 * np.array(buys))
    paid = rng.binomial(1, rates, (4000, 4)) * (1 + 10 * rng.binomial(1, buys, (4000, 4)))

    def value(rewards):
        regrets = list(play(Bandit(seed=seed), [Round({}, ABCD, means, row) for row in rewards]))
        return means.max() - np.mean(regrets[2000:])

    assert value(paid) > (0.9 if len(set(buys)) == 1 else 2) * value(np.sign(paid))


def test_a_number_that_is_sometimes_a_word_keeps_its_scale():
    featurizer, rng = Featurizer(), np.random.default_rng(0)
    for age in rng.normal(40, 10, 500).tolist():
        featurizer.learn([[[("age", "unknown" if rng.random() < 0.1 else age)], [], []]])
    assert featurizer.encode([[[("age", 60.0)]]]).numbers[0, SCORE] == approx(2, abs=0.6)


def test_each_hour_of_the_day_can_have_its_own_best_action():
    rng = np.random.default_rng(0)
    rounds = [clicks(rng, {"hour": hour}, AB, hour % 2) for hour in rng.integers(24, size=1_000).tolist()]
    assert late_regret(Bandit(seed=0), rounds, 300) < 0.1


def test_an_actions_number_that_is_sent_as_text_keeps_following_its_scale():
    rng, featurizer = np.random.default_rng(0), Featurizer()
    for turn in range(600):
        price = rng.uniform(1, 2) if turn < 20 else rng.uniform(10, 100)
        choice = Named(["a"], [], [[("price", f"{price:.2f}")]]).choose(0, rng)
        featurizer.learn([[choice.context, choice.features, choice.sample]])
    assert featurizer.encode([[[], [("price", "55.00")]]]).numbers[-1, SCORE] == approx(0, abs=0.5)


@pytest.mark.parametrize(("values", "entries"), [(5, 1), (80, 2), (20_000, 1)])
def test_only_whole_numbers_that_recur_are_categories_too(values, entries):
    rng, featurizer = np.random.default_rng(0), Featurizer()
    for value in rng.integers(values, size=2_000).tolist():
        featurizer.learn([[[("n", float(value))], [], []]])
    assert len(featurizer.encode([[[("n", 3.0)]]]).keys) == entries
