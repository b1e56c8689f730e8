"""Boosted trees, refitted as the data grows, and played epsilon-greedily."""

import lightgbm
import numpy as np
from scipy import sparse

FIRST_FIT, GROWTH, LONGEST_WAIT = 150, 1.2, 800
TREES = 50
PARAMETERS = {
    "learning_rate": 0.1,
    "min_data_in_leaf": 10,
    "lambda_l2": 10,
    "feature_fraction": 0.6,
    "max_bin": 32,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def boosted_trees(run, seed, *, leaves, epsilon, memory=None):
    """`epsilon` is the exploration at the end, and is higher before. Only `memory` rounds are fitted."""
    rng, (rounds, width) = np.random.default_rng(seed), run.means.shape
    forecast = forecast_by_action if run.has_fixed_actions else forecast_jointly
    parameters = PARAMETERS | {"num_leaves": leaves, "seed": seed}
    choices, now = rng.integers(width, size=rounds), FIRST_FIT
    while now < rounds:
        next_fit = min(int(now * GROWTH), now + LONGEST_WAIT, rounds)
        past, coming = np.arange(max(0, now - (memory or now)), now), np.arange(now, next_fit)
        worth = forecast(run, parameters, past, choices[past], coming) * run.payoffs[coming]
        is_greedy = rng.random(len(coming)) > epsilon * np.sqrt(rounds / now)
        choices[coming[is_greedy]] = worth.argmax(axis=1)[is_greedy]
        now = next_fit
    return run.regret(choices)


def forecast_by_action(run, parameters, past, chosen, coming):
    """A model of the context for each action. One that has hardly been tried gets the mean reward."""
    forecasts = np.full(run.means[coming].shape, run.rewards[past, chosen].mean())
    for action in range(forecasts.shape[1]):
        if len(tried := past[chosen == action]) > 1:
            model = fit(parameters, run.contexts[tried], run.rewards[tried, action])
            forecasts[:, action] = model.predict(run.contexts[coming], num_threads=1)
    return forecasts


def forecast_jointly(run, parameters, past, chosen, coming):
    """One model of the context beside the action."""

    def pairs(rounds, positions):
        return sparse.hstack([run.contexts[rounds], run.actions[run.offered[rounds, positions]]], "csr")

    model, width = fit(parameters, pairs(past, chosen), run.rewards[past, chosen]), run.means.shape[1]
    candidates = pairs(coming.repeat(width), np.tile(np.arange(width), len(coming)))
    return model.predict(candidates, num_threads=1).reshape(-1, width)


def fit(parameters, rows, rewards):
    return lightgbm.train(parameters, lightgbm.Dataset(rows, rewards), TREES)
