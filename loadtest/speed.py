"""Rounds a second on one core, learning included, beside Vowpal Wabbit behind FastAPI. It needs wrk."""

from statistics import median
from typing import Annotated

import typer

from loadtest import rig

# Each: the requests, the size of driftarm's batches, and Vowpal Wabbit's options.
SHAPES = {"vectors": (rig.vectors, 1, ""), "named": (rig.named, 1, "-q UA"), "batches": (rig.vectors, 64, "")}


def turn(shape, seconds):
    question, batch, vw_options = SHAPES[shape]
    with rig.valkey() as url, rig.driftarm(url) as service:
        ours = rig.drive(
            service, question, seconds=seconds, batch=batch, connections=rig.CONNECTIONS if batch == 1 else 4
        )
        stats = service.stats("default")
    with rig.valkey() as url, rig.baseline(url, vw_options) as service:
        theirs = rig.drive(service, question, seconds=seconds)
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
