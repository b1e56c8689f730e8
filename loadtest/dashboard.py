"""How long decisions take while several viewers keep loading the list of 1,000 bandits."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from loadtest import rig
from tests.support import AB

BANDITS, VIEWERS, SECONDS = 1_000, 5, 6


def create_bandits(service):
    """Each has a roll-out, so that its row needs a report of lift."""

    def create(number):
        service.put(f"/bandits/bandit-{number}", json={"rollout": {"share": 0.5}}).raise_for_status()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(BANDITS)))


def time_requests(send, pause):
    """The milliseconds that each took."""
    times, ends_at = [], time.monotonic() + SECONDS
    while (started := time.monotonic()) < ends_at:
        send().raise_for_status()
        times.append(1e3 * (time.monotonic() - started))
        time.sleep(pause)
    return times


def main():
    with rig.valkey() as url, rig.driftarm(url) as service, ThreadPoolExecutor(VIEWERS) as pool:

        def time_decisions(when):
            times = time_requests(lambda: service.post("/decide", json={"actions": AB}), 0.002)
            p99, slowest = np.percentile(times, [99, 100])
            print(f"{len(times):,} decisions {when}: p99 {p99:.1f} ms, slowest {slowest:.1f} ms")

        def view():
            with httpx.Client(base_url=service.url, timeout=30) as client:
                return time_requests(lambda: client.get("/dashboard/bandits"), 1)

        create_bandits(service)
        service.decide("default")
        time_decisions("alone")
        viewers = [pool.submit(view) for _ in range(VIEWERS)]
        time_decisions(f"with {VIEWERS} viewers")
        loads = np.concatenate([viewer.result() for viewer in viewers])
        print(f"{len(loads)} lists: median {np.median(loads):.0f} ms, slowest {loads.max():.0f} ms")


if __name__ == "__main__":
    main()
