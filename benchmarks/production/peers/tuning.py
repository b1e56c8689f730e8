"""Each peer plays its whole grid on a world's first seed, and its best setting on the others."""

import time

from benchmarks.production import cache
from benchmarks.production.peers.linucb import kernel_linucb, linucb
from benchmarks.production.peers.run import Run
from benchmarks.production.peers.trees import boosted_trees
from benchmarks.production.peers.vowpal import vowpal_wabbit
from benchmarks.production.worlds import DRIFTING
from driftarm_policies.simulation.play import uniform_regret

PEERS = {"VW": vowpal_wabbit, "Trees": boosted_trees, "LinUCB": linucb, "Kernel LinUCB": kernel_linucb}
VW_OPTIONS = [
    "--epsilon 0.05",
    "--squarecb --gamma_scale 10 --coin",
    "--squarecb --gamma_scale 10 -l 0.2",
    "--squarecb --gamma_scale 300 -l 0.02",
    "--squarecb --gamma_scale 20 --adaptive --invariant -l 0.07",
]
VW_FORGETFUL = "--squarecb --gamma_scale 10 --power_t 0 -l 0.02"
TIMED_ROUNDS = 500


def grids(world, run):
    grid = {
        "VW": [{"options": options} for options in VW_OPTIONS],
        "Trees": [{"leaves": 5, "epsilon": 0.03}, {"leaves": 16, "epsilon": 0.03}],
    }
    if world in DRIFTING:
        grid["VW"].append({"options": VW_FORGETFUL})
        grid["Trees"].append({"leaves": 16, "epsilon": 0.03, "memory": 2_500})
    if run.has_fixed_actions:
        grid["LinUCB"] = [{"alpha": alpha, "ridge": ridge} for alpha in (0.5, 1.5) for ridge in (3, 40)]
        grid["Kernel LinUCB"] = [{"alpha": a, "bandwidth": b} for a, b in ((1, 0.7), (1, 1.5), (2, 1))]
    return grid


def play_peers(world, seed, rounds):
    """A seed after the first needs the first in the cache."""
    run, regrets, settings = Run(rounds), {}, {}
    for peer, grid in grids(world, run).items():
        candidates = [cache.load(world, 0).settings[peer]] if seed else grid
        tried = [(PEERS[peer](run, seed, **setting), setting) for setting in candidates]
        regrets[peer], settings[peer] = min(tried, key=lambda trial: trial[0])
    return cache.Results(regrets, settings, uniform_regret(rounds), vw_round_seconds(rounds, settings["VW"]))


def vw_round_seconds(rounds, setting):
    """The processor time of a round, from a request's features to the learned reward."""
    run = Run(rounds[:TIMED_ROUNDS])
    start = time.process_time()
    vowpal_wabbit(run, 0, **setting)
    return (time.process_time() - start) / len(run.rounds)
