"""What a page of five slots costs a worker, beside a page of one."""

from functools import partial

import numpy as np

from loadtest import rig
from loadtest.shapes import click, storefront

PAGES = 1_000


def costs(slots):
    """Processor seconds for a page: to decide; and then for all its slots' rewards, and to learn them."""
    rng, spent = np.random.default_rng(0), np.zeros(2)
    with rig.valkey() as url, rig.driftarm(url, "--decide-timeout-ms", 10_000) as service:
        clock = partial(rig.processor_seconds, service.process.pid)
        for _ in range(PAGES // 100):
            started = clock()
            ids = [service.decide("default", slots=slots, **storefront(rng))["id"] for _ in range(100)]
            decided = clock()
            for id in ids:
                rewards = [{"id": id, "slot": slot, "reward": click(rng)} for slot in range(slots)]
                service.post("/reward/batch", json={"requests": rewards}).raise_for_status()
            service.settled("default")
            spent += decided - started, clock() - decided
    return spent / PAGES


def main():
    one, five = costs(1), costs(5)
    for what, a, b in [
        ("To decide", one[0], five[0]),
        ("With the rewards and learning", one.sum(), five.sum()),
    ]:
        print(f"{what}: {1e3 * a:.2f} ms for one slot, and {1e3 * b:.2f} ms for five, or {b / a:.1f} times")


if __name__ == "__main__":
    main()
