"""The default policy's regret and speed on production-shaped worlds, beside peers tuned for each."""

import time
from statistics import fmean, geometric_mean
from typing import Annotated

import numpy as np
import typer

from benchmarks.production import cache
from benchmarks.production.peers.tuning import PEERS, play_peers, vw_round_seconds
from benchmarks.production.worlds import WORLDS
from driftarm_policies import Bandit
from driftarm_policies.simulation.play import play

WARM_UP_ROUNDS = 200  # so that loading compiled code is not timed


def measure(world, seed, retime):
    """driftarm's regret, and the seconds of a round for it and for Vowpal Wabbit."""
    rounds = list(WORLDS[world].rounds(seed))
    if not cache.path_of(world, seed).exists():
        cache.save(world, seed, play_peers(world, seed, rounds))
    peers = cache.load(world, seed)
    sum(play(Bandit(seed=seed), rounds[:WARM_UP_ROUNDS]))
    start = time.process_time()
    regret = sum(play(Bandit(seed=seed), rounds))
    ours = (time.process_time() - start) / len(rounds)
    return regret, ours, vw_round_seconds(rounds, peers.settings["VW"]) if retime else peers.vw_round_seconds


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main(
    worlds: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None,
    seeds: Annotated[int, typer.Option(min=1)] = 2,
    retime: Annotated[bool, typer.Option(help="Time Vowpal Wabbit now, and not from the cache.")] = False,
):
    """Print a table of mean regret, and of a round's processor time. The peers' results are cached."""
    if unknown := set(worlds or []) - set(WORLDS):
        raise typer.BadParameter(f"{', '.join(sorted(unknown))}: the worlds are {', '.join(WORLDS)}.")
    columns = ["Uniform", "driftarm", *PEERS, "driftarm / best peer", "driftarm (µs)", "VW (µs)"]
    print_row("World", *columns)
    print("|---|" + "--:|" * len(columns))
    ratios = []
    for world in worlds or WORLDS:
        regret, *seconds = np.mean([measure(world, seed, retime) for seed in range(seeds)], axis=0)
        uniform = fmean(cache.load(world, seed).uniform_regret for seed in range(seeds))
        peers = cache.peer_regrets(world, seeds)
        ratios.append(regret / min(peers.values()))
        print_row(
            world,
            f"{uniform:,.0f}",
            f"{regret:,.0f}",
            *(f"{peers[peer]:,.0f}" if peer in peers else "" for peer in PEERS),
            f"{ratios[-1]:.2f}",
            *(f"{1e6 * each:,.0f}" for each in seconds),
        )
    print_row("Geometric mean", *[""] * (2 + len(PEERS)), f"**{geometric_mean(ratios):.2f}**", "", "")


if __name__ == "__main__":
    typer.run(main)
