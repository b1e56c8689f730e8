"""What every policy must do. The policies are found from the configuration's schema."""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies import Bandit
from driftarm_policies.model.reward_model import RARE_VALUES
from driftarm_policies.model.sparse import model as sparse
from driftarm_policies.simulation.play import play, uniform_regret
from driftarm_policies.simulation.worlds import WORLDS, vector_actions
from tests.policies.kinds import EXPERT_KINDS, KINDS, make, saved, snapshot_of, with_advice

any_constants = pytest.mark.parametrize("constants", ["practical", "theory"])
pytestmark = pytest.mark.parametrize("kind", KINDS)


def ids(*names):
    return [{"id": name} for name in names]


def needs_features(kind):
    if kind in EXPERT_KINDS:
        pytest.skip("it sees actions only through advice")


def teach(bandit, rounds, offer, reward):
    """The actions chosen over `rounds`, where `offer(t)` is a request and `reward(t, action)` its outcome."""
    chosen = []
    for t in range(rounds):
        decision = bandit.decide(**offer(t))
        bandit.reward(decision.id, reward(t, decision.action))
        chosen.append(decision.action)
    return chosen


@any_constants
@pytest.mark.parametrize("count", [1, 2, 500])
@pytest.mark.parametrize("vectors", [False, True])
def test_probabilities_are_a_distribution(kind, constants, count, vectors):
    bandit, rng = make(kind, constants=constants), np.random.default_rng(0)
    for _ in range(6):
        actions = vector_actions(rng.normal(size=(count, 3))) if vectors else ids(*map(str, range(count)))
        decision = bandit.decide(actions=actions)
        assert len(decision.probabilities) == count and min(decision.probabilities) >= 0
        assert sum(decision.probabilities) == approx(1, abs=1e-9)
        index = [action["id"] for action in actions].index(decision.action)
        assert decision.probability == decision.probabilities[index] > 0
        bandit.reward(decision.id, rng.random())


def test_actions_are_drawn_as_often_as_reported(kind):
    bandit, actions = make(kind, min_probability=0.05), ids("a", "b", "c")
    teach(bandit, 12, lambda t: {"actions": actions}, lambda t, action: (t % 3 + (action == "b")) / 3)
    decisions = [bandit.decide(actions=actions) for _ in range(1500)]
    shares = [np.mean([d.action == name for d in decisions]) for name in "abc"]
    assert shares == approx(decisions[0].probabilities, abs=0.05)  # four standard errors


def test_the_context_is_used(kind):
    def device(t):
        return "mobile" if t * 7 % 5 < 2 else "desktop"

    likes = {"mobile": "a", "desktop": "b"}
    chosen = teach(
        make(kind),
        800,
        lambda t: {"actions": ids("a", "b"), "context": {"device": device(t)}},
        lambda t, action: float(action == likes[device(t)]),
    )
    for name, liked in likes.items():
        assert np.mean([chosen[t] == liked for t in range(400, 800) if device(t) == name]) > 0.9


def test_with_no_features_the_best_id_wins(kind):
    rng, rates = np.random.default_rng(1), {"a": 0.2, "b": 0.4, "c": 0.8}
    chosen = teach(
        make(kind), 1200, lambda t: {"actions": ids(*rates)}, lambda t, a: float(rng.random() < rates[a])
    )
    assert chosen[-400:].count("c") > 320


def test_only_an_offered_action_is_chosen(kind):
    bandit = make(kind)
    teach(bandit, 50, lambda t: {"actions": ids("a", "b")}, lambda t, action: float(action == "a"))
    decision = bandit.decide(actions=ids("b"))
    assert (decision.action, decision.probability) == ("b", approx(1))


@any_constants
@pytest.mark.parametrize("features", [None, {"price": 3, "topic": "x"}, [0.3, -0.1]])
def test_identical_actions_share_equally(kind, constants, features):
    needs_features(kind)
    bandit, rng = make(kind, constants=constants), np.random.default_rng(2)
    others = vector_actions(rng.normal(size=(4, 2))) if isinstance(features, list) else ids("x", "y")
    for _ in range(2):
        decision = bandit.decide(actions=[{"id": name, "features": features} for name in "bca"])
        assert decision.probabilities == approx([1 / 3] * 3)
        teach(bandit, 20, lambda t: {"actions": others}, lambda t, action: rng.random())


def test_the_floor_holds_and_is_capped_at_uniform(kind):
    for floor, least in [(0.1, 0.1), (0.9, 1 / 3)]:
        bandit = make(kind, min_probability=floor)
        teach(bandit, 100, lambda t: {"actions": ids("a", "b", "c")}, lambda t, action: float(action == "a"))
        assert min(bandit.decide(actions=ids("a", "b", "c")).probabilities) >= least - 1e-12


@any_constants
def test_a_restart_before_any_reward(kind, constants):
    bandit = make(kind, constants=constants, restart={"kind": "every", "rounds": 1})
    bandit.restart()
    assert bandit.decide(actions=ids("a", "b")).probabilities == approx([0.5, 0.5])
    teach(bandit, 3, lambda t: {"actions": ids("a", "b")}, lambda t, action: 1)
    assert bandit.stats.restarts == 4


@any_constants
@pytest.mark.parametrize(
    ("world", "restart"),
    [
        ("rotate", {"kind": "every", "rounds": 25}),
        ("rotate", {"kind": "bandit_over_bandit", "horizon": 30}),
        ("treatments", {"kind": "on_drift"}),
    ],
)
def test_saving_and_loading_every_round_changes_nothing(kind, constants, world, restart, tmp_path):
    twin, reloaded = (make(kind, constants=constants, restart=restart) for _ in "ab")
    for context, actions, _, rewards, _ in WORLDS[world].rounds(3, 60):
        decisions = [bandit.decide(actions=actions, context=context) for bandit in (twin, reloaded)]
        assert decisions[0].probabilities == approx(decisions[1].probabilities, abs=1e-12)
        for bandit in (twin, reloaded):
            bandit.reward(decisions[0].id, float(rewards[0] > 0))
        reloaded.save(tmp_path / "bandit")
        reloaded = with_advice(Bandit.load(tmp_path / "bandit"), kind)


def test_deciding_changes_nothing(kind):
    bandit = make(kind)
    teach(bandit, 10, lambda t: {"actions": ids("a", "b"), "context": {"n": t}}, lambda t, action: t % 2)
    before = saved(bandit).snapshot
    bandit.decide(
        actions=[{"id": "new", "features": {"size": 4}}, {"id": "a"}], context={"n": 99, "new": "x"}
    )
    assert saved(bandit).snapshot == before


def test_rewards_in_reverse_across_a_restart_are_each_learned_from_their_own_ticket(kind):
    bandit, likes = make(kind), {"mobile": "a", "desktop": "b"}
    devices = list(likes) * 100
    decisions = [bandit.decide(actions=ids("a", "b"), context={"device": device}) for device in devices]
    bandit.restart()
    for decision, device in reversed(list(zip(decisions, devices, strict=True))):
        bandit.reward(decision.id, float(decision.action == likes[device]))
    assert bandit.stats.learned == 200
    for device, liked in likes.items():
        assert (
            bandit.decide(actions=ids("a", "b"), context={"device": device}).probabilities["ab".index(liked)]
            > 0.8
        )


@any_constants
def test_the_largest_and_smallest_numbers_allowed(kind, constants):
    bandit, rng = make(kind, constants=constants), np.random.default_rng(3)
    largest = 1e3 if constants == "theory" else 1e15  # in a vector
    extremes = [1e15, -1e15, 1e-300, 0, 1]
    for t in range(80):
        x = rng.choice(extremes, (3, 2))
        named = {
            "actions": [{"id": f"{i}", "features": {"x": x[i]}} for i in range(3)],
            "context": {"c": x[0, 0]},
        }
        decision = bandit.decide(**named if t % 2 else {"actions": vector_actions(x.clip(-largest, largest))})
        assert sum(decision.probabilities) == approx(1) and decision.probability > 0
        bandit.reward(decision.id, rng.choice(extremes[2:] if kind in EXPERT_KINDS else extremes))
    assert saved(bandit).snapshot


def test_the_payoff_is_weighed_against_the_conversion(kind):
    rng, sales = np.random.default_rng(4), {"low": (1, 0.9), "best": (10, 0.6), "high": (20, 0.05)}
    actions = [{"id": name, "payoff": payoff} for name, (payoff, _) in sales.items()]
    bandit, earned = make(kind), []

    def sell(t, action):
        earned.append(sales[action][0] * (rng.random() < sales[action][1]))
        return float(earned[-1] > 0)

    assert teach(bandit, 1000, lambda t: {"actions": actions}, sell)[-300:].count("best") > 240
    assert bandit.stats.reward_sum == sum(earned)


def test_units_do_not_matter(kind):
    needs_features(kind)

    def regret(unit, extra, seed):
        rounds = [
            r._replace(
                context={**r.context, "rival_price": unit * r.context["rival_price"], **extra(t)},
                actions=[
                    {"id": a["id"], "features": {"price": unit * a["features"]["price"]}} for a in r.actions
                ],
                rewards=unit * r.rewards,
            )
            for t, r in enumerate(WORLDS["prices"].rounds(seed, 1000))
        ]
        return sum(play(make(kind), rounds))

    def useless(t):
        return {"time": 1.7e9 + t, "again": 1.7e9 + t, "constant": 7}

    dollars = {seed: regret(1, lambda t: {}, seed) for seed in range(10)}  # one seed's varies fourfold
    assert regret(128, lambda t: {}, 0) == approx(dollars[0], rel=0.01)
    assert sum(regret(1, useless, seed) for seed in dollars) < 1.5 * sum(dollars.values())


def test_a_new_user_id_in_every_context(kind, monkeypatch):
    monkeypatch.setattr(sparse, "MAX_WEIGHTS", 512)  # each value has weights, until there are this many
    bandit, sizes = make(kind), []
    for start in (0, 600):
        chosen = teach(
            bandit,
            600,
            lambda t, start=start: {
                "actions": ids("a", "b"),
                "context": {"odd": t % 2 == 1, "user_id": f"u{start + t}"},
            },
            lambda t, action: float(action == "ab"[t % 2]),
        )
        sizes.append(sum(map(len, saved(bandit).snapshot.values())))
    assert np.mean([action == "ab"[t % 2] for t, action in enumerate(chosen)]) > 0.9
    assert sizes[1] < 1.4 * sizes[0]
    assert snapshot_of(bandit).model.crowded_features() == ["user_id", RARE_VALUES]


def test_it_follows_a_drifting_world(kind):
    needs_features(kind)
    rounds = list(WORLDS["jumps"].rounds(6, 2500))
    restart = {"kind": "path_length", "horizon": 2500, "path_length": 6}
    assert sum(play(make(kind, restart=restart), rounds)) < 0.45 * uniform_regret(rounds)


@pytest.mark.parametrize("restart", [{"kind": "on_drift"}, {"kind": "bandit_over_bandit", "horizon": 10**5}])
def test_it_recovers_from_a_switch_that_it_is_not_told_of(kind, restart):
    bandit = make(kind, restart=restart)
    chosen = teach(
        bandit, 2400, lambda t: {"actions": ids("a", "b")}, lambda t, a: float(a == "ab"[t >= 800])
    )
    assert chosen[-800:].count("b") > 560
