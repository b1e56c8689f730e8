"""Vowpal Wabbit, with every feature of the context crossed with every feature of an action."""

from functools import cache

import numpy as np
import vowpalwabbit

from benchmarks.production.peers.run import described, is_embedding, is_number, tokens


def vowpal_wabbit(run, seed, *, options):
    model = vowpalwabbit.Workspace(f"--cb_explore_adf -q UA -b 20 --quiet {options}")
    rng, choices = np.random.default_rng(seed), []
    for round_, costs in zip(run.rounds, costs_of(run).tolist(), strict=True):
        shared = "shared |U " + as_text(round_.context, run.scales)
        lines = ["|A " + as_text(described(action), run.scales) for action in round_.actions]
        cumulative = np.cumsum(probabilities := model.predict([shared, *lines]))
        choice = int(cumulative.searchsorted(rng.random() * cumulative[-1], "right"))
        lines[choice] = f"0:{costs[choice]}:{probabilities[choice]} {lines[choice]}"
        model.learn([shared, *lines])
        choices.append(choice)
    model.finish()
    return run.regret(np.array(choices))


def costs_of(run):
    """Centred, and spread like clicks. A payoff is a share of the round's largest, so products are alike."""
    earned = run.rewards * run.payoffs / run.payoffs.max(axis=1, keepdims=True)
    return 0.4 * (earned.mean() - earned) / earned.std()


def as_text(features, scales):
    parts = []
    for name, value in features.items():
        if is_number(value):
            mean, deviation = scales[name]
            parts.append(f"{name}:{(value - mean) / deviation:.4f}")
        elif is_embedding(value):
            parts.append(embedding_template(name, len(value)) % tuple(value))
        else:
            parts += [f"{name}={token}" for token in tokens(value)]
    return " ".join(parts)


@cache
def embedding_template(name, length):
    return " ".join(f"{name}{i}:%.4f" for i in range(length))
