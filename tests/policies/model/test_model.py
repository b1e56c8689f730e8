"""The dense members of the reward model: their arithmetic against textbook forms, and their bounds."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from driftarm_policies import Bandit
from driftarm_policies.model.changes import ChangeDetector
from driftarm_policies.model.dense import action_weights, kalman
from driftarm_policies.model.dense.packed import DesignRow, DesignRows, Factors, packed_size
from driftarm_policies.model.dense.priors import FILTERS, priors_for
from driftarm_policies.model.features.keys import hash_texts
from driftarm_policies.offers.forms import Named
from driftarm_policies.simulation.worlds import vector_actions
from tests.policies.kinds import snapshot_of

NOTHING = DesignRow(np.zeros(0, int), np.zeros(0))


class Bank:
    """The filters over one shared block, of a passing level and `length` weights."""

    def __init__(self, probit, length):
        self.priors, self.indices, self.now = priors_for(probit=probit), np.arange(length), 0
        self.probit = probit
        self.weights = np.full(FILTERS, 1 / FILTERS)
        self.noise = np.ones(FILTERS)
        self.clocks = np.zeros(FILTERS)
        packed, stamps = np.zeros((1, FILTERS, packed_size(length + 1))), np.zeros((1, kalman.STAMP_LENGTH))
        self.stack = kalman.Stack(packed, stamps, np.zeros(length, int))

    def state(self):
        priors = self.probit, self.priors.filters, self.priors.intercept
        return kalman.Bank(*priors, self.weights, self.noise, self.clocks, self.now)

    def update(self, x, y):
        """No alarm is raised, and the weights stay, since the detector is a new one each time."""
        watch, none = ChangeDetector.over(FILTERS).watch(), DesignRows(NOTHING.indices, np.zeros((1, 0)))
        action, target = DesignRows(self.indices, x[None]), np.array([[0, y, np.nan, 1]])
        kalman.learn(
            self.state(), watch, 3, self.stack, action, self.stack, none, none.indices, target, np.empty(1)
        )
        self.now += 1

    def posterior(self, m):
        size, _, _, level, _ = self.priors.filters[m]
        prior = np.diag([level, self.priors.intercept, *[size] * (len(self.indices) - 1)])
        lines = np.split(self.stack[0][0, m], np.cumsum(np.arange(2, len(prior) + 1)))
        known = np.array([np.pad(line[:-1], (0, len(prior) + 1 - len(line))) for line in lines])
        return np.array([line[-1] for line in lines]), prior - known - np.tril(known, -1).T


@pytest.mark.parametrize("m", range(FILTERS))
def test_each_gaussian_filter_is_a_kalman_filter(m):
    rng, bank = np.random.default_rng(m), Bank(False, 4)
    _, drift, _, _, level_drift = bank.priors.filters[m]
    mean, prior = bank.posterior(m)
    mean, covariance = mean.copy(), prior
    decay = np.diag(np.exp(-np.array([level_drift, 0, drift, drift, drift]) / 2))
    for x, y in zip(rng.normal(size=(200, 4)), rng.normal(size=200), strict=True):
        bank.update(x, y)
        mean, covariance = decay @ mean, decay @ covariance @ decay + prior - decay @ prior @ decay
        h = np.array([1, *x])
        gain = covariance @ h / (1 + h @ covariance @ h)
        mean, covariance = mean + gain * (y - h @ mean), (np.eye(5) - np.outer(gain, h)) @ covariance
    assert bank.posterior(m)[0] == approx(mean) and bank.posterior(m)[1] == approx(covariance)


def test_a_forecast_from_factors_is_that_of_the_rows_multiplied_out():
    rng, bank, m = np.random.default_rng(0), Bank(False, 7), 4
    for x, y in zip(rng.normal(size=(30, 7)), rng.normal(size=30), strict=True):
        bank.update(x, y)
    bank.weights, bank.noise = np.eye(FILTERS)[m], np.ones(FILTERS)
    columns, groups, scales = np.array([5, 0, 2, 6, 3]), np.array([0, 0, 1, 2, 2]), rng.normal(size=5)
    terms, rows = rng.normal(size=(4, 3)), np.zeros((4, 8))
    rows[:, 0], rows[:, columns + 1] = 1, terms[:, groups] * scales
    design, state = Factors(columns, groups, scales, terms, np.zeros(4)), bank.state()
    means, deviations, _ = kalman.forecast(state, bank.stack, design, bank.stack, NOTHING, NOTHING[0])
    mean, covariance = bank.posterior(m)
    assert means == approx(rows @ mean) and deviations**2 == approx(np.diag(rows @ covariance @ rows.T))


@pytest.mark.parametrize("y", [1.0, 0.0])
def test_a_probit_update_has_the_moments_of_the_exact_posterior(y):
    bank = Bank(True, 1)
    bank.update(np.array([0.7]), y)
    w = np.linspace(-15, 15, 30_001)
    density = stats.norm.pdf(w, scale=bank.priors.intercept**0.5) * stats.norm.cdf((2 * y - 1) * 0.7 * w)
    exact_mean = np.average(w, weights=density)
    mean, covariance = bank.posterior(0)
    assert (mean[1], covariance[1, 1]) == approx(
        (exact_mean, np.average((w - exact_mean) ** 2, weights=density))
    )


@pytest.mark.parametrize("probit", [False, True])
def test_no_wind_up_when_one_of_three_one_hot_arms_is_nearly_always_played(probit):
    rng, bank = np.random.default_rng(0), Bank(probit, 4)
    rows = np.column_stack([np.ones(3), np.eye(3)])
    for arm, y in zip(
        rng.choice(3, 100_000, p=[0.9, 0.05, 0.05]), rng.choice([0.0, 1.0], 100_000), strict=True
    ):
        bank.update(rows[arm], y)
    for m in range(FILTERS):
        mean, covariance = bank.posterior(m)
        eigenvalues = np.linalg.eigvalsh(covariance[1:, 1:])
        assert np.isfinite(mean).all() and eigenvalues[0] > 0 and eigenvalues[-1] <= 50


def test_ids_beyond_the_budget_give_way_to_the_most_recent(monkeypatch):
    monkeypatch.setattr(action_weights, "MAX_BYTES", 10_000)
    monkeypatch.setattr(action_weights, "MIN_IDS", 4)
    bandit, rng = Bandit(seed=0), np.random.default_rng(0)
    ids = [f"ad{t % 30}" for t in range(300)]
    bandit.reward(bandit.decide(actions=[{"id": name} for name in ids[:30]]).id, 0)  # so they count as few
    for t, name in enumerate(ids):
        context = {f"f{i}": rng.random() for i in range(t // 80)}  # the rows widen, so fewer fit
        bandit.reward(bandit.decide(actions=[{"id": name}], context=context).id, t % 2)
    rows = snapshot_of(bandit).model.parts[0].hurdle.per_action.bank.own.rows(hash_texts(ids[-6:]))
    assert rows[0] == 0 and sorted(rows[1:]) == [1, 2, 3, 4, 5]


def test_a_restart_with_rewards_of_the_other_kind_pending():
    bandit, actions = Bandit(seed=0), vector_actions(np.eye(2))
    named = bandit.decide(actions=[{"id": "a"}])
    for reward in (0, 1, 5, 2):
        bandit.reward(bandit.decide(actions=actions).id, reward)
        assert sum(bandit.decide(actions=[{"id": "a"}, {"id": "b"}]).probabilities) == approx(1)
    bandit.restart()
    bandit.reward(named.id, 3)
    assert bandit.decide(actions=actions).probabilities == [0.5, 0.5]


def test_a_context_first_met_with_an_interval_can_then_come_with_ids():
    """The ids' own weights are then narrower than the context, and must not be read beyond their end."""
    bandit, ticks = Bandit(seed=0), {"kind": "interval", "low": 0, "high": 1, "step": 0.5}
    context, actions = {f"f{i}": "x" for i in range(40)}, [{"id": "a"}, {"id": "b"}]
    for reward in (0, 1, 0):
        bandit.reward(bandit.decide(action_set=ticks, context=context).id, reward)
    assert bandit.decide(actions=actions, context=context).probabilities == approx([0.5, 0.5])
    for _ in range(60):
        decision = bandit.decide(actions=actions, context=context)
        bandit.reward(decision.id, float(decision.action == "b"))
    assert bandit.decide(actions=actions, context=context).probabilities[1] > 0.9


def test_the_first_amount_of_money_is_not_lost_though_it_has_no_scale_yet():
    bandit = Bandit(seed=0)
    for name, reward in [("first", 50), ("second", 20)]:
        bandit.reward(bandit.decide(actions=[{"id": name}]).id, reward)
    model = snapshot_of(bandit).model
    first, second = model.forecast(Named(["first", "second"], [], [[], []])).mean
    assert model.parts[0].amounts.seen == 2 and first > second
