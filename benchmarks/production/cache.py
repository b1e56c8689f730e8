"""The peers' results, kept on disk. Delete a world's files after changing it or a peer."""

import json
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

FOLDER = Path(".benchmarks/production")


class Results(NamedTuple):
    """One seed of one world. `regrets` and `settings` are by peer."""

    regrets: dict[str, float]
    settings: dict[str, dict]
    uniform_regret: float
    vw_round_seconds: float


def path_of(world, seed):
    return FOLDER / f"{world} {seed}.json"


def load(world, seed):
    return Results(**json.loads(path_of(world, seed).read_text()))


def save(world, seed, results):
    FOLDER.mkdir(parents=True, exist_ok=True)
    path_of(world, seed).write_text(json.dumps(results._asdict(), indent=2))


def peer_regrets(world, seeds=2):
    """Each peer's mean regret over the first `seeds` seeds."""
    if not all(path_of(world, seed).exists() for seed in range(seeds)):
        raise FileNotFoundError(f"First run `python -m benchmarks.production {world} --seeds {seeds}`.")
    by_seed = [load(world, seed).regrets for seed in range(seeds)]
    return {peer: fmean(regrets[peer] for regrets in by_seed) for peer in by_seed[0]}


def best_peer_regret(world, seeds=2):
    return min(peer_regrets(world, seeds).values())
