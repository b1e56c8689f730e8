"""How many rewards one learner takes in a second, from a backlog, on a core of its own. It needs wrk.

The backlog is that of real requests. To make it long enough, its lessons are queued again and again.
"""

import time
from itertools import cycle, islice
from typing import Annotated

import numpy as np
import redis
import typer

from driftarm.redis.keys import key
from loadtest import rig
from loadtest.shapes import CLICK_RATE, storefront

NEVER_SAMPLES = "--max-backlog", 10**9
# Each: the requests, the chance of a click or 0 for amounts, the backlog, and the learner's options.
CASES = {
    "vectors": (rig.vectors, 0, 60_000, NEVER_SAMPLES),
    "storefront": (storefront, CLICK_RATE, 60_000, NEVER_SAMPLES),
    "named": (rig.named, 0, 10_000, NEVER_SAMPLES),
    "sampled": (storefront, 0.02, 400_000, ()),
}


def rate(question, click_rate, backlog, options):
    with rig.valkey() as url, redis.from_url(url) as store:
        with rig.driftarm(url) as service:
            rig.drive(service, question, seconds=2, click_rate=click_rate)
            service.settled("default", 60)
            store.set(key("default", "lease"), "nobody")
            rig.drive(service, question, seconds=5, click_rate=click_rate)
        lessons = [entry for _, entry in store.xrange(key("default", "stream"))]
        with store.pipeline(transaction=False) as pipeline:
            for count, lesson in enumerate(islice(cycle(lessons), max(backlog - len(lessons), 0))):
                pipeline.xadd(key("default", "stream"), lesson)
                if count % 10_000 == 0:
                    pipeline.execute()
            pipeline.execute()
        return _drain(url, store, options)


def silent(count=30_000):
    """No reward is ever sent, so the learner must also close each decision's window."""
    rng = np.random.default_rng(0)
    with rig.valkey() as url, redis.from_url(url) as store:
        with rig.driftarm(url, "--role", "serve") as service:
            service.put("/bandits/default", json={"rewards": {"window_seconds": 1}}).raise_for_status()
            requests = [storefront(rng) for _ in range(1_000)]
            for _ in range(count // 1_000):
                service.post("/decide/batch", json={"requests": requests}).raise_for_status()
        store.set(key("default", "lease"), "nobody")
        return _drain(url, store, NEVER_SAMPLES)


def _drain(url, store, options):
    """The rewards a second over the first half of the backlog, and the share of those that were skipped."""
    with rig.driftarm(url, "--role", "learn", *options) as learner:
        before = learner.stats("default")
        store.delete(key("default", "lease"))
        while (first := learner.stats("default"))["learned"] == before["learned"]:
            time.sleep(0.02)
        began = time.perf_counter()
        while (last := learner.stats("default"))["learned"] < first["learned"] + before["pending"] / 2:
            time.sleep(0.1)
        learned, skipped = (last[field] - first[field] for field in ("learned", "skipped_zeros"))
        return learned / (time.perf_counter() - began), skipped / learned


def main(
    cases: Annotated[list[str] | None, typer.Argument(help=f"Default: {' '.join(CASES)} silent")] = None,
):
    print("| Backlog | Rewards a second | Skipped |\n|---|--:|--:|")
    for case in cases or [*CASES, "silent"]:
        figures = silent() if case == "silent" else rate(*CASES[case])
        print("| `{}` | {:,.0f} | {:.0%} |".format(case, *figures), flush=True)


if __name__ == "__main__":
    typer.run(main)
