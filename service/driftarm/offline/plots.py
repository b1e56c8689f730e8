"""The plot of regret over time. It needs the `plot` extra."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from driftarm.offline.simulation import Results

MAX_RESTART_MARKERS = 200


def plot_regret(results: Results, path: Path) -> None:
    """The mean over seeds, the band between the best and worst seed, and the first seed's restarts."""
    columns = min(len(results), 3)
    rows = -(-len(results) // columns)
    figure = Figure(figsize=(max(5 * columns, 8), 3.5 * rows + 1), layout="constrained")
    for number, (world, players) in enumerate(results.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=world, xlabel="Round", ylabel="Regret")
        axes.spines[["top", "right"]].set_visible(False)
        for player, runs in players.items():
            curves, restarts = np.array([run.regret for run in runs]), runs[0].restarts
            mean, marked = curves.mean(axis=0), restarts[:: len(restarts) // MAX_RESTART_MARKERS + 1]
            [line] = axes.plot(mean, label=player.replace("$", r"\$"))
            color = line.get_color()
            axes.fill_between(range(len(mean)), curves.min(0), curves.max(0), color=color, alpha=0.15, lw=0)
            axes.plot(marked, mean[marked], "|", color=color, markersize=10)
    axes.plot([], [], "|", color="gray", markersize=10, label="A restart, on the first seed")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=columns, frameon=False)
    figure.savefig(path, dpi=110)
