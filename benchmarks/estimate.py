"""Estimated regret against true regret."""

from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

from benchmarks.theory import means
from driftarm_policies import Bandit
from driftarm_policies.simulation.play import play
from driftarm_policies.simulation.worlds import WORLDS, Round

KINDS = ("adaptive", "suplinucb", "corral", "linucb")
NAMES = ("still", "rotate", "jumps", "fixed_jumps", "sinusoid", "ads", "prices", "treatments", "parity")
DRAWN = ("jumps", "ads", "parity")
STRIDE = 100


def parity(seed):
    """The model is wrong here: the best action depends on the product of two numbers, not on either."""
    rng, actions = np.random.default_rng(seed), [{"id": "same"}, {"id": "opposite"}]
    for x, y in rng.choice([-1.0, 1.0], (10_000, 2)).tolist():
        rates = 0.5 + 0.3 * x * y * np.array([1, -1])
        yield Round({"x": x, "y": y}, actions, rates, rng.binomial(1, rates))


def curves(name, kind, seed):
    """True and estimated cumulative regret."""
    bandit, total, points = Bandit({"policy": {"kind": kind}}, seed=seed), 0.0, []
    for t, loss in enumerate(
        play(bandit, parity(seed) if name == "parity" else WORLDS[name].rounds(seed)), 1
    ):
        total += loss
        if t % STRIDE == 0:
            points.append((total, bandit.stats.estimated_regret))
    return points


def main(seeds: int = 2, plot: Path | None = None):
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    panels = dict(zip(DRAWN, figure.subplots(1, len(DRAWN)), strict=True))
    print(f"| World | {' | '.join(KINDS)} |\n|---|{'--:|' * len(KINDS)}")
    for name in NAMES:
        results = means(curves, [(name, kind) for kind in KINDS], seeds)
        print(f"| {name} |", " | ".join(f"{estimate / true:.2f}" for true, estimate in results[:, -1]), "|")
        if axes := panels.get(name):
            rounds = STRIDE * np.arange(1, results.shape[1] + 1)
            for kind, points in zip(KINDS, results, strict=True):
                [line] = axes.plot(rounds, points[:, 0], label=kind)
                axes.plot(rounds, points[:, 1], "--", color=line.get_color())
            axes.set(title=name, xlabel="Round", ylabel="Regret")
            axes.spines[["top", "right"]].set_visible(False)
    axes.plot([], [], "--", color="gray", label="Estimated")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    if plot:
        figure.savefig(plot, dpi=90)


if __name__ == "__main__":
    typer.run(main)
