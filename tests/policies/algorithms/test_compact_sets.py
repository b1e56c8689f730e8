import numpy as np
import pytest
from pytest import approx

from driftarm_policies.maths import regions
from driftarm_policies.maths.barrier import affine_coordinates, logdet_barrier
from driftarm_policies.simulation.compact import compact_worlds
from tests.policies.kinds import EXPERT_KINDS, KINDS, make, saved
from tests.support import AB

PRICES = {"kind": "interval", "low": 10, "high": 50, "degree": 2}
SETS = {
    "interval": (PRICES, lambda x: 10 <= x <= 50),
    "point": ({**PRICES, "high": 10}, lambda x: x == 10),
    "ticks": ({**PRICES, "low": 9.99, "step": 0.01}, lambda x: x == round(x, 2) and 9.99 <= x <= 50),
    "box": ({"kind": "box", "low": [0, 2, -1], "high": [1, 2, 1]}, lambda x: x[0] in (0, 1) and x[1] == 2),
    "wide box": ({"kind": "box", "low": [0] * 40, "high": [1] * 40}, lambda x: set(x) <= {0, 1}),
    "ball": (
        {"kind": "ball", "center": [5, 5], "radius": 2},
        lambda x: np.hypot(x[0] - 5, x[1] - 5) == approx(2),
    ),
    "dot": ({"kind": "ball", "center": [5, 5], "radius": 0}, lambda x: x == [5, 5]),
    "flat ellipsoid": (
        {"kind": "ellipsoid", "center": [0, 0], "axes": [[3, 3], [4, 4]]},
        lambda x: np.abs(x) == approx([5, 5]),
    ),
    "polytope": ({"kind": "polytope", "vertices": [[0, 0], [1, 0], [0, 1], [1, 0]]}, lambda x: sum(x) <= 1),
}


def solve(region, value, gamma, **options):
    spread = region.logdet(np.array([value(probe) for probe in region.probes()]), gamma, **options)
    return spread.points, spread.probabilities


def moments(points, p):
    return p @ points, np.cov(points.T, aweights=p, bias=True)


def test_the_disc():
    mean, covariance = moments(
        *solve(regions.Ellipsoid(np.zeros(2), np.eye(2)), np.array([0.3, 0.4]).dot, 10)
    )
    assert mean == approx([0.406220, 0.541626], abs=2e-6)
    assert covariance == approx(0.270813 * np.eye(2), abs=2e-6)


def test_the_box():
    box = regions.Box(np.array([0.0, -1]), np.ones(2))
    mean, covariance = moments(*solve(box, np.array([0.3, -0.4]).dot, 10))
    assert mean == approx([0.767592, -0.780776], abs=2e-6)
    assert covariance == approx(np.diag([0.178395, 0.390388]), abs=2e-6)


def test_the_interval():
    prices, p = solve(regions.LineSegment(0, 1, 2), lambda x: 1.2 * x - x**2, 50, rounding=1e-3)
    assert [p @ prices, p @ prices**2] == approx([0.598535, 0.394670], abs=1e-4)


def test_an_ellipsoid_agrees_with_the_finite_solver_on_its_surface():
    rng = np.random.default_rng(0)
    center = rng.normal(size=3)
    axes = rng.normal(size=(3, 3))
    theta = rng.normal(size=3)
    y = rng.normal(size=(4000, 3))
    surface = center + y / np.linalg.norm(y, axis=1)[:, None] @ axes
    gaps = 3 * ((surface @ theta).max() - surface @ theta)
    expected = moments(surface, logdet_barrier(affine_coordinates(surface), gaps, rounding=1e-3))
    mean, covariance = moments(*solve(regions.Ellipsoid.spanned(center, axes), theta.dot, 3))
    assert mean == approx(expected[0], abs=0.02) and covariance == approx(expected[1], abs=0.02)


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("constants", ["practical", "theory"])
@pytest.mark.parametrize("kind", ["squarecb", "corral"])
def test_the_action_is_in_the_set_and_has_its_reported_mass(kind, constants, name):
    bandit, (action_set, holds), rng = make(kind, constants=constants), SETS[name], np.random.default_rng(0)
    for _ in range(12):
        decision = bandit.decide(action_set=action_set)
        assert holds(decision.action) and 0 < decision.probability <= 1
        if name != "wide box":
            assert sum(decision.probabilities) == approx(1) and all(map(holds, decision.support[::7]))
            assert decision.probabilities[decision.support.index(decision.action)] == decision.probability
        assert bandit.reward(decision.id, rng.random(), action=decision.action) == "accepted"
    assert saved(bandit).snapshot


@pytest.mark.parametrize("name", ["ball", "box", "price"])
def test_corral_earns_most_of_the_best_value(name):
    assert np.mean(compact_worlds(7)[name].share_earned(make("corral"), 7, rounds=600)[300:]) > 0.9


@pytest.mark.parametrize(
    ("kind", "step"), [("squarecb", None), *((kind, 1) for kind in KINDS if kind not in EXPERT_KINDS)]
)
def test_a_price_for_each_context_under_moving_bounds(kind, step):
    bandit, rng, ceilings, revenue = make(kind), np.random.default_rng(1), {"guest": 30, "member": 70}, []
    for t in range(2500):
        tier = "guest" if t % 2 else "member"
        bounds = {"low": int(rng.integers(1, 6)), "high": int(rng.integers(45, 50))}
        prices = {**PRICES, **bounds, "step": step, "payoff": "action"}
        decision = bandit.decide(action_set=prices, context={"tier": tier})
        chance = max(1 - decision.action / ceilings[tier], 0)
        bandit.reward(decision.id, float(rng.random() < chance))
        revenue.append(decision.action * chance / (ceilings[tier] / 4))
    assert np.mean(revenue[1500:]) > 0.8  # uniform play earns 0.6


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"action_set": {**PRICES, "low": 60}}, "upside down"),
        ({"action_set": {"kind": "box", "low": [0, 2], "high": [1, 1]}}, r"upside down: `low\[1\]`"),
        ({"action_set": {"kind": "box", "low": [0], "high": [1, 1]}}, "lengths 1 and 2"),
        ({"action_set": {"kind": "ball", "center": [0], "radius": -1}}, "radius"),
        ({"action_set": {"kind": "polytope", "vertices": []}}, "vertices"),
        ({"action_set": {**PRICES, "step": 0}}, "step"),
        ({"action_set": {**PRICES, "low": -1}, "payoff": "action"}, "negative"),
        ({"action_set": SETS["ball"][0], "context": {"x": 1}}, "only an interval"),
        ({"action_set": PRICES, "actions": AB}, "either"),
        ({"actions": AB, "payoff": "action"}, "needs an interval"),
        ({}, "either"),
    ],
)
def test_a_bad_set_is_refused_by_its_cause(fields, cause):
    with pytest.raises(ValueError, match=cause):
        make("corral").decide(**fields)


def test_what_a_policy_cannot_use_is_refused():
    with pytest.raises(ValueError, match="interval with a `step`"):
        make("adaptive").decide(action_set=PRICES)
    with pytest.raises(ValueError, match="min_probability"):
        make("corral", min_probability=0.01).decide(action_set=PRICES)
