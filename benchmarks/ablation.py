"""What each part of the default's reward model earns: regret without it, as a multiple of regret with it."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from statistics import geometric_mean
from typing import Annotated
from unittest.mock import patch

import numpy as np
import typer

from benchmarks.production.worlds import WORLDS
from driftarm_policies import Bandit
from driftarm_policies.model import ensemble
from driftarm_policies.model.ensemble import Ensemble
from driftarm_policies.model.features import featurizer
from driftarm_policies.model.hurdle import HurdleModel
from driftarm_policies.simulation.play import play


def without_member(place):
    """Where it is the only member that can read the features, it stays."""
    members = Ensemble._members

    def others(self, given):
        able = members(self, given)
        return {key: member for key, member in able.items() if key != place} or able

    return [patch.object(Ensemble, "_members", others)]


def without_hurdle():
    learn = HurdleModel.learn

    def as_amount(self, *arguments, **options):
        self.hurdle = None
        return learn(self, *arguments, **options)

    return [patch.object(HurdleModel, "learn", as_amount)]


VARIANTS = {
    "Nothing": list,
    "The sparse member": lambda: without_member(ensemble.SPARSE),
    "The per-action member": lambda: without_member(ensemble.PER_ACTION),
    "The local member": lambda: without_member(ensemble.LOCAL),
    "The hurdle": without_hurdle,
    "Words": lambda: [patch.object(featurizer, "words", lambda text: [])],
}


def regret(task):
    variant, world, rounds = task
    with ExitStack() as stack:
        for change in VARIANTS[variant]():
            stack.enter_context(change)
        return sum(play(Bandit(seed=0), WORLDS[world].rounds(0, rounds)))


def main(rounds: Annotated[int, typer.Option(min=1)] = 5_000):
    """Print a table, over one seed of each production-shaped world."""
    print("| Left out | Geometric mean | Worst world |\n|---|--:|---|")
    with ProcessPoolExecutor() as pool:
        regrets = (np.array(list(pool.map(regret, [(v, w, rounds) for w in WORLDS]))) for v in VARIANTS)
        whole = next(regrets)
        for variant, without in zip(list(VARIANTS)[1:], regrets, strict=True):
            ratios = without / whole
            worst = f"{ratios.max():.2f}, on `{list(WORLDS)[ratios.argmax()]}`"
            print(f"| {variant} | {geometric_mean(ratios):.2f} | {worst} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
