"""The algorithms against what their papers say."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from matplotlib.figure import Figure

from driftarm_policies import Bandit
from driftarm_policies.simulation.compact import compact_worlds
from driftarm_policies.simulation.play import play, uniform_regret
from driftarm_policies.simulation.worlds import WORLDS, Round, linear, vector_actions

HORIZONS = (4_000, 8_000, 16_000, 32_000, 64_000)
TURNS = (0.5, 1, 2, 4, 8)
KINDS = ("suplinucb", "corral", "linucb")


def means(function, cases, seeds):
    """For each case, the mean over seeds of `function(*case, seed)`."""
    tasks = [(*case, seed) for case in cases for seed in range(seeds)]
    with ProcessPoolExecutor() as pool:
        results = np.array(list(pool.map(function, *zip(*tasks, strict=True))))
    return results.reshape(-1, seeds, *results.shape[1:]).mean(axis=1)


def regret_on_a_circle(kind, horizon, turns, seed):
    restart = {"kind": "path_length", "horizon": horizon, "path_length": 2 * np.pi * turns}
    bandit = Bandit(
        {"policy": {"kind": kind, **({} if kind == "linucb" else {"restart": restart})}}, seed=seed
    )
    return sum(play(bandit, linear(np.random.default_rng(seed), horizon, turns=turns)))


def exponents(plot):
    figure = Figure(figsize=(10, 4), layout="constrained")
    sweeps = {
        "Rounds T, at P = 6.3": (HORIZONS, [(horizon, 1) for horizon in HORIZONS]),
        "Path length P, at T = 16,000": (2 * np.pi * np.array(TURNS), [(16_000, turns) for turns in TURNS]),
    }
    for axes, (label, (xs, cases)) in zip(figure.subplots(1, 2), sweeps.items(), strict=True):
        for kind in KINDS:
            regrets = means(regret_on_a_circle, [(kind, *case) for case in cases], 2)
            slope, intercept = np.polyfit(np.log(xs), np.log(regrets), 1)
            print(f"{label}: {kind} has exponent {slope:.2f}; regret {regrets.round().tolist()}")
            [line] = axes.loglog(xs, regrets, "o", label=f"{kind}: exponent {slope:.2f}")
            axes.loglog(xs, np.exp(intercept) * np.power(xs, slope), color=line.get_color(), lw=1)
        axes.set(xlabel=label, ylabel="Dynamic regret")
        axes.set_xticks(xs, [f"{x:,.0f}" for x in xs])
        axes.set_xticks([], minor=True)
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    if plot:
        figure.savefig(plot, dpi=100)


def regret_in_russacs_world(drift, forgetting, seed):
    """The experiment of Russac, Vernade and Cappe (2019), with their tuning."""
    rng, t = np.random.default_rng(seed), np.arange(6_000)
    quarter_turns = (
        np.array([0, 2, 1, 3])[np.minimum(t // 1000, 3)] if drift == "abrupt" else np.minimum(t / 3000, 1)
    )
    thetas = np.c_[np.cos(quarter_turns * np.pi / 2), np.sin(quarter_turns * np.pi / 2)]
    window = (2 * len(t) / np.linalg.norm(np.diff(thetas, axis=0), axis=1).sum()) ** (2 / 3)
    settings = {
        "plain": {},
        "window": {"window": int(window)},
        "discount": {"discount": 1 - 1 / float(window)},
    }
    policy = {"kind": "linucb", "constants": "theory", "penalty": 0.1, "delta": 0.01, **settings[forgetting]}

    def rounds():
        for theta in thetas:
            arms = rng.uniform(-1, 1, (50, 2))
            arms /= np.maximum(np.linalg.norm(arms, axis=1), 1)[:, None]
            yield Round({}, vector_actions(arms), arms @ theta, rng.normal(arms @ theta))

    return sum(play(Bandit({"policy": policy}, seed=seed), rounds()))


def russac(plot):
    cases = list(product(("abrupt", "slow"), ("plain", "window", "discount")))
    for case, regret in zip(cases, means(regret_in_russacs_world, cases, 20), strict=True):
        print(f"Russac et al., {', '.join(case)}: {regret:,.0f}")


def share_on_a_compact_set(name, seed):
    shares = compact_worlds(seed)[name].share_earned(Bandit({"policy": {"kind": "corral"}}, seed=seed), seed)
    return np.mean(shares), np.mean(shares[-500:])


def compact(plot):
    cases = [(name,) for name in compact_worlds(0)]
    for (name,), (overall, last) in zip(cases, means(share_on_a_compact_set, cases, 4), strict=True):
        print(f"corral on a {name}: {overall:.3f} of the best value, and {last:.3f} over the last 500 rounds")


def share_told_nothing(restart, seed):
    rounds = list(WORLDS["rotate"].rounds(seed))
    bandit = Bandit({"policy": {"kind": "suplinucb", "restart": restart}}, seed=seed)
    return sum(play(bandit, rounds)) / uniform_regret(rounds)


def unknown_path(plot):
    cases = [
        ({"kind": "never"},),
        ({"kind": "bandit_over_bandit", "horizon": 10_000},),
        ({"kind": "on_drift"},),
    ]
    for (restart,), share in zip(cases, means(share_told_nothing, cases, 6), strict=True):
        print(f"suplinucb on rotate, {restart['kind']}: {share:.2f} of uniform play's regret")


def contest(kind, seed):
    """Twelve random rules from 20 contexts to 5 actions. Each is right in a share of contexts of its own."""
    rng, names = np.random.default_rng(seed), [f"rule{i}" for i in range(12)]
    rates, actions = rng.uniform(0.1, 0.9, (20, 5)), [{"id": f"{a}"} for a in range(5)]
    right = rng.random((12, 20)) < rng.uniform(0, 0.8, (12, 1))
    rules = np.where(right, rates.argmax(axis=1), rng.integers(5, size=(12, 20)))
    values = rates[np.arange(20), rules].mean(axis=1)
    bandit, earned = Bandit({"policy": {"kind": kind, "experts": names}}, seed=seed), 0.0
    advice = [dict(zip(names, map(str, column), strict=True)) for column in rules.T]
    for context in rng.integers(20, size=20_000):
        decision = bandit.decide(actions=actions, advice=advice[context])
        bandit.reward(decision.id, float(rng.random() < (rate := rates[context, int(decision.action)])))
        earned += rate / 20_000
    kept = bandit.stats.experts[names[values.argmax()]].survives
    return (values.max() - earned) / (values.max() - rates.mean()), kept


def experts(plot):
    for kind, seeds in [("exp4", 10), ("elimination", 100)]:
        [(share, kept)] = means(contest, [(kind,)], seeds)
        print(
            f"{kind}: {share:.2f} of uniform play's regret; best expert kept in {kept:.0%} of {seeds} seeds"
        )


PARTS = {part.__name__: part for part in (russac, compact, unknown_path, experts, exponents)}


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Default: {' '.join(PARTS)}")] = None,
    plot: Path | None = None,
):
    for name in parts or PARTS:
        PARTS[name](plot)


if __name__ == "__main__":
    typer.run(main)
