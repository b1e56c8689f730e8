"""How much the default policy's constants matter: regret with one changed, as a multiple of regret as it is.

Constants are compiled into the loops, so each change is made in a copy of the package, and run in a process
of its own.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import driftarm_policies
from benchmarks.production.worlds import WORLDS
from driftarm_policies import Bandit
from driftarm_policies.jit.locator import ROOT
from driftarm_policies.simulation.play import play

PACKAGE = Path(driftarm_policies.__file__).parent
# One of each kind: categories, words, mixed signs, an embedding, thresholds, products, noise, and money.
SAMPLE = "publishers", "newsletter", "nudges", "gallery", "couriers", "kiln", "regions", "courses"

# Those that no argument settles, with the factor by which each is made smaller and larger.
CONSTANTS = {
    "algorithms/adaptive.py": {
        "OPTIMISM": 1.5,
        "SPREAD": 3,
        "PATIENCE": 3,
        "IMPATIENT_SHARE": 3,
        "RETRY": 3,
        "REACH": 2,
        "REST": 3,
    },
    "model/action_history.py": {"MAX_UPSIDE": 2},
    "model/ensemble.py": {"MEMORY": 4, "PRIOR_STRENGTH": 4},
    "model/links.py": {"MOST_EXPLORED": 3, "NOISE_RATE": 3, "TAIL": 3},
    "model/local.py": {"NEIGHBOURS": 2, "KERNELS": 2, "EXAMPLES": 4},
    "model/dense/priors.py": {"PROBIT_VARIANCES": 3, "GAUSSIAN_VARIANCES": 3},
    "model/features/entries.py": {"FEW_VALUES": 2},
    "model/sparse/priors.py": {"SPARSITY": 1.3, "GRID": 2},
    "model/sparse/terms.py": {"MAX_PAIRED": 2},
    "model/sparse/weights.py": {"DRIFT": 4, "CHANGE_DRIFT": 4, "INTERCEPT_PRIOR": 4},
}


def regret(rounds, seeds):
    """The geometric mean over the worlds, by whichever copy of the package this process imported."""
    regrets = [  # a list, since `geometric_mean` would hide a `ValueError` from a generator
        fmean(sum(play(Bandit(seed=seed), WORLDS[world].rounds(seed, rounds))) for seed in range(seeds))
        for world in SAMPLE
    ]
    return geometric_mean(regrets)


def regret_with(file, name, factor, rounds, seeds):
    with TemporaryDirectory() as folder:
        source = shutil.copytree(PACKAGE, Path(folder, PACKAGE.name)) / file
        text = source.read_text()
        [definition] = re.finditer(rf"(?m)^{name} = ([^#\n]+)", text)
        cast = "round" if definition[1].strip().replace("_", "").isdigit() else ""
        source.write_text(text.replace(definition[0], f"{name} = {cast}({factor} * ({definition[1]}))", 1))
        cache = shutil.copytree(ROOT, Path(folder, "compiled"))
        output = subprocess.check_output(
            [sys.executable, "-c", f"import {__spec__.name} as this; print(this.regret({rounds}, {seeds}))"],
            env=os.environ | {"PYTHONPATH": folder, "NUMBA_CACHE_DIR": str(cache)},
        )
    return float(output)


def main(
    names: Annotated[list[str] | None, typer.Argument(help="Constants. Default: all.")] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 3_000,
    seeds: Annotated[int, typer.Option(min=1)] = 1,
    processes: Annotated[int, typer.Option(min=1)] = 2,
):
    """Print a table."""
    usual = regret(rounds, seeds)

    def row(file, name, factor):
        ratios = (regret_with(file, name, each, rounds, seeds) / usual for each in (1 / factor, factor))
        return f"| `{file}` | `{name}` | {factor} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} |"

    print("| In | Constant | Factor | Smaller | Larger |\n|---|---|--:|--:|--:|")
    changes = [(file, *change) for file, factors in CONSTANTS.items() for change in factors.items()]
    changes = [change for change in changes if not names or change[1] in names]
    with ThreadPoolExecutor(processes) as pool:
        for line in pool.map(row, *zip(*changes, strict=True)):
            print(line, flush=True)


if __name__ == "__main__":
    typer.run(main)
