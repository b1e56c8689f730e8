import numpy as np
import pytest
from pytest import approx

from driftarm_policies.algorithms.linucb import LinUCB
from driftarm_policies.simulation.worlds import vector_actions
from tests.policies.kinds import make


@pytest.mark.parametrize("forgetting", [{}, {"window": 15}, {"discount": 0.9}])
def test_it_plays_the_largest_index_of_its_paper(forgetting):
    bandit, rng = make("linucb", constants="theory", penalty=0.5, **forgetting), np.random.default_rng(0)
    xs, rewards, window = np.zeros((0, 3)), np.zeros(0), forgetting.get("window", 0)
    for _ in range(80):
        x, r = xs[-window:], rewards[-window:]
        weights = forgetting.get("discount", 1) ** np.arange(len(x))[::-1]
        v, w = (0.5 * np.eye(3) + x.T * weights**power @ x for power in (1, 2))
        log_volume = 2 * np.log(20) + 3 * np.log(1 + (weights**2).sum() / 1.5)
        beta = 0.5**0.5 + np.sqrt(3 * np.log(20 * (1 + window / 0.5)) if window else log_volume)
        arms = rng.uniform(-0.5, 0.5, (10, 3))
        along = np.linalg.solve(v, arms.T).T
        index = along @ (x.T @ (weights * r)) + beta * np.sqrt((along @ w * along).sum(axis=1))

        decision = bandit.decide(actions=vector_actions(arms))
        assert decision.action == f"arm{index.argmax()}"
        xs = np.vstack([xs, arms[index.argmax()]])
        rewards = np.append(rewards, rng.normal(3 * arms[index.argmax(), 0]))
        bandit.reward(decision.id, rewards[-1])


def test_a_discount_never_winds_up():
    """An intercept and one-hot arms are collinear, and two arms are seldom played."""
    sums = LinUCB(discount=0.98).start()
    sums.squares, sums.b, sums.born = np.zeros((2, 4, 4)), np.zeros((4, 2)), np.ones(4, int)
    for arm in np.random.default_rng(0).choice(3, 100_000, p=[0.9, 0.05, 0.05]):
        sums.fade(0.98)
        sums.add(np.array([0, arm + 1]), np.ones(2), 1.0, 1)
    eigenvalues = np.linalg.eigvalsh(sums.solved.inverse)
    assert eigenvalues.min() > 0 and eigenvalues.max() == approx(1)
