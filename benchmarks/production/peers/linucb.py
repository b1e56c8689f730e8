"""LinUCB with a model for each action: on the context's columns, or through a Gaussian kernel."""

import numpy as np
from scipy.linalg.blas import dsymv, dsyr

COLUMNS, FREQUENCIES = 400, 128


def linucb(run, seed, *, alpha, ridge):
    return play_optimistically(run, run.contexts[:, :COLUMNS].toarray(), alpha, ridge)


def kernel_linucb(run, seed, *, alpha, bandwidth):
    """Random Fourier features. `bandwidth` is in units of a context's usual distance from the mean."""
    spread = np.sqrt(run.contexts.power(2).mean(axis=0).sum() - np.square(run.contexts.mean(axis=0)).sum())
    frequencies = np.random.default_rng(seed).normal(size=(run.contexts.shape[1], FREQUENCIES))
    phases = run.contexts @ frequencies / (bandwidth * spread)
    return play_optimistically(run, np.c_[np.cos(phases), np.sin(phases)] / FREQUENCIES**0.5, alpha, ridge=1)


def play_optimistically(run, rows, alpha, ridge):
    """`alpha` is in deviations of the reward. Models start at the mean reward, with a loose intercept."""
    rows = np.c_[rows, np.full(len(rows), np.sqrt(ridge))]
    models = [Ridge(rows.shape[1], ridge) for _ in range(run.means.shape[1])]
    centre, optimism, choices = run.rewards.mean(), alpha * run.rewards.std(), []
    for row, payoffs, rewards in zip(rows, run.payoffs, run.rewards, strict=True):
        choice = np.argmax(payoffs * [centre + model.upper_bound(row, optimism) for model in models])
        models[choice].learn(row, rewards[choice] - centre)
        choices.append(choice)
    return run.regret(np.array(choices))


class Ridge:
    """Recursive least squares. Only the upper triangle of the covariance is kept up to date."""

    def __init__(self, size, ridge):
        self._weights, self._covariance = np.zeros(size), np.eye(size, order="F") / ridge

    def upper_bound(self, row, optimism):
        return row @ self._weights + optimism * (row @ dsymv(1, self._covariance, row)) ** 0.5

    def learn(self, row, target):
        direction = dsymv(1, self._covariance, row)
        step = 1 / (1 + row @ direction)
        self._weights += step * (target - row @ self._weights) * direction
        dsyr(-step, direction, a=self._covariance, overwrite_a=True)
