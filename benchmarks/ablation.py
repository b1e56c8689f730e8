"""What each part of the default's reward model earns: regret without it, as a multiple of regret with it."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean
from typing import Annotated
from unittest.mock import patch

import numpy as np
import typer

from benchmarks.alternatives import FourierFeatures, RandomTrees
from benchmarks.production.worlds import WORLDS
from benchmarks.regret import rounds_of
from driftarm_policies import Bandit
from driftarm_policies.model import ensemble, reward_model
from driftarm_policies.model.ensemble import Ensemble
from driftarm_policies.model.features import featurizer
from driftarm_policies.model.hurdle import HurdleModel
from driftarm_policies.model.local import KERNELS, LocalModel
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

    return [patch.object(HurdleModel, "learn", as_amount), *without_reshaping()]


def without_reshaping():
    return [patch.object(reward_model, "reshaped", lambda parts, signs: parts)]


def without_exclusion():
    return [patch.object(LocalModel, "_best_kernel", lambda self: int(self.errors[: len(KERNELS)].argmin()))]


MEMBERS = {
    "Nothing": list,
    "The sparse member": lambda: without_member(ensemble.SPARSE),
    "The per-action member": lambda: without_member(ensemble.PER_ACTION),
    "The local member": lambda: without_member(ensemble.LOCAL),
}
ON_WORLDS = MEMBERS | {
    "The log-normal member": lambda: without_member(ensemble.LOG_NORMAL),
    "The hurdle": without_hurdle,
    "Parting gains from losses": without_reshaping,
    "Words": lambda: [patch.object(featurizer, "words", lambda text: [])],
}
ON_FILES = MEMBERS | {
    "Its exclusive actions": without_exclusion,
    "It, for random Fourier features": lambda: [patch.object(ensemble, "LocalModel", FourierFeatures)],
    "It, for random trees": lambda: [patch.object(ensemble, "LocalModel", RandomTrees)],
}


def regret(task):
    variant, problem, rounds = task
    if problem in WORLDS:
        played = WORLDS[problem].rounds(0, rounds)
    else:
        played = rounds_of(problem, 0, label="label", drop=(), shuffle=True, most=rounds)
    with ExitStack() as stack:
        for change in (ON_WORLDS | ON_FILES)[variant]():
            stack.enter_context(change)
        return sum(play(Bandit(seed=0), played))


def main(
    files: Annotated[
        list[Path] | None, typer.Argument(exists=True, help="CSV files with a column `label`.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 3_000,
):
    """Print a table, over one seed of each file, or else of each production-shaped world."""
    problems, variants = (list(map(str, files)), ON_FILES) if files else (list(WORLDS), ON_WORLDS)
    print("| Left out | Geometric mean | Worst |\n|---|--:|---|")
    with ProcessPoolExecutor() as pool:
        regrets = (np.array(list(pool.map(regret, [(v, p, rounds) for p in problems]))) for v in variants)
        whole = next(regrets)
        for variant, without in zip(list(variants)[1:], regrets, strict=True):
            ratios = without / whole
            worst = f"{ratios.max():.2f}, on `{Path(problems[ratios.argmax()]).name}`"
            print(f"| {variant} | {geometric_mean(ratios):.2f} | {worst} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
