"""Rounds a second on one core, learning included, beside Vowpal Wabbit behind FastAPI. It needs wrk."""

from functools import partial
from statistics import median
from typing import Annotated

import typer

from loadtest import rig
from loadtest.shapes import CLICK_RATE, storefront

# Each: the requests, the size of driftarm's batches, Vowpal Wabbit's options, and any click rate.
SHAPES = {
    "vectors": (rig.vectors, 1, "", 0),
    "storefront": (storefront, 1, "-q UA", CLICK_RATE),
    "batches": (rig.vectors, 64, "", 0),
}


def turn(shape, seconds):
    question, batch, vw_options, click_rate = SHAPES[shape]
    drive = partial(rig.drive, question=question, seconds=seconds, click_rate=click_rate)
    with rig.valkey() as url, rig.driftarm(url) as service:
        ours = drive(service, batch=batch, connections=rig.CONNECTIONS if batch == 1 else 4)
        stats = service.stats("default")
    with rig.valkey() as url, rig.baseline(url, vw_options) as service:
        theirs = drive(service)
    if ours.errors or theirs.errors:
        raise SystemExit(f"Errors: {ours.errors} from driftarm, and {theirs.errors} from the baseline.")
    # From the service's own count, since a batch's items can fail inside a 200.
    rounds = min(ours.rounds, (stats["decisions"] + stats["rewards"]) / 2 / seconds)
    return (
        rounds,
        theirs.rounds,
        rounds / theirs.rounds,
        ours.p99_ms,
        theirs.p99_ms,
        stats["learned"] / stats["rewards"],
    )


def main(
    shapes: Annotated[list[str] | None, typer.Argument(help=f"Default: {' '.join(SHAPES)}")] = None,
    seconds: int = 8,
    turns: int = 3,
):
    print("| Shape | driftarm | Baseline | Times | p99, ms | Baseline's p99 | Learned |\n|---|" + "--:|" * 6)
    for shape in shapes or SHAPES:
        figures = map(median, zip(*(turn(shape, seconds) for _ in range(turns)), strict=True))
        print(
            "| {} | {:,.0f} | {:,.0f} | {:.1f} | {:.0f} | {:.0f} | {:.1%} |".format(shape, *figures),
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
