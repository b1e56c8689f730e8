"""What sizing needs: freshness, the cost of actions and of idle bandits, and memory. It needs wrk."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from typing import Annotated

import numpy as np
import redis
import typer

from driftarm.redis.keys import key
from loadtest import rig
from loadtest.shapes import CLICK_RATE, storefront


def freshness():
    """From a reward's `accepted` on one replica until both decide from a snapshot that has it."""
    rng, delays = np.random.default_rng(0), []
    with rig.valkey() as url, rig.driftarm(url) as first, rig.driftarm(url) as second:
        full = rig.drive(first, rig.vectors, seconds=5).rounds
        # A few connections, each waiting for its reply, leave the core about half idle.
        with ThreadPoolExecutor(1) as pool:
            load = pool.submit(rig.drive, first, rig.vectors, seconds=30, connections=12)
            while not load.done():
                first.reward("default", first.decide("default", **rig.vectors(rng))["id"], 1)
                accepted_at, accepted = time.perf_counter(), first.stats("default")["rewards"]
                for replica in (first, second):
                    while replica.decide("default", **rig.vectors(rng))["version"] < accepted:
                        time.sleep(0.005)
                delays.append(1000 * (time.perf_counter() - accepted_at))
    middle, p99 = np.percentile(delays, [50, 99])
    share = load.result().rounds / full
    print(f"At {share:.0%} load, {len(delays)} rewards were in use in {middle:.0f} ms; p99 {p99:.0f} ms")


def actions():
    times = []
    for count in (20, 200, 2_000):
        with rig.valkey() as url, rig.driftarm(url) as service:
            before = rig.processor_seconds(service.process.pid)
            load = rig.drive(service, partial(rig.vectors, actions=count), seconds=20)
            times.append(1e6 * (rig.processor_seconds(service.process.pid) - before) / (20 * load.rounds))
    print(
        "A round of 20, 200 and 2,000 actions costs a worker {:,.0f}, {:,.0f} and {:,.0f} us".format(*times)
    )


def budgets(seconds=8):
    """Each of ten actions draws on a daily budget. The two cases take turns, since machines wander."""
    for count in (10, 10_000):
        with rig.valkey() as url, rig.driftarm(url) as service, redis.from_url(url) as store:
            budgets = [{"id": f"b{i}", "amount": 1e6 / count, "period": "day"} for i in range(count)]
            service.put("/bandits/default/budgets", json={"budgets": budgets}).raise_for_status()

            def budgeted(rng, count=count):
                asked = storefront(rng)
                draws = ({"budget": f"b{rng.integers(count)}", "spend": 0.01} for _ in asked["actions"])
                return asked | {"actions": [action | next(draws) for action in asked["actions"]]}

            pids, costs = (service.process.pid, store.info()["process_id"]), []
            for question in 4 * (storefront, budgeted):
                before = np.array([*map(rig.processor_seconds, pids)])
                rounds = seconds * rig.drive(service, question, seconds=seconds, click_rate=CLICK_RATE).rounds
                service.settled("default", 120)
                costs.append(1e6 * (np.array([*map(rig.processor_seconds, pids)]) - before) / rounds)
        without, with_budgets = np.median(costs[2::2], axis=0), np.median(costs[3::2], axis=0)
        print(
            f"With {count:,} budgets a round costs the worker {with_budgets[0]:,.0f} us and Redis "
            f"{with_budgets[1]:,.0f}, against {without[0]:,.0f} and {without[1]:,.0f}: "
            f"{with_budgets.sum() / without.sum():.2f} times"
        )


def idle():
    """Throughput wanders by more than this cost, so it is measured as the worker's processor time."""
    shares = []
    with rig.valkey() as url, rig.driftarm(url) as service:
        for count in (0, 1_000):
            for i in range(count):
                service.put(f"/bandits/idle{i}", json={})
                service.reward(f"idle{i}", service.decide(f"idle{i}")["id"], 1)
            time.sleep(3)
            before = rig.processor_seconds(service.process.pid)
            time.sleep(60)
            shares.append((rig.processor_seconds(service.process.pid) - before) / 60)
    print(f"1,000 idle bandits take {shares[1] - shares[0]:.1%} of one worker")


def open_decisions(count=20_000):
    """All that Redis gains, with no log. A unit has four decisions."""
    rng = np.random.default_rng(0)
    shapes = {"storefront": storefront, "vectors": rig.vectors, "named": rig.named}
    shapes["storefront, with a unit"] = lambda rng: storefront(rng) | {"unit": int(rng.integers(count // 4))}
    for name, question in shapes.items():
        with rig.valkey() as url, rig.driftarm(url) as service, redis.from_url(url) as store:
            service.put("/bandits/default", json={"log_megabytes": 0, "rewards": {"window_seconds": 604_800}})
            rig.drive(service, question, seconds=3)
            service.settled("default")
            before = store.info()["used_memory"]
            for _ in range(count // 250):
                requests = [question(rng) for _ in range(250)]
                service.post("/decide/batch", json={"requests": requests}).raise_for_status()
            print(f"An open decision, {name}: {(store.info()['used_memory'] - before) / count:,.0f} bytes")


def memory():
    with rig.valkey() as url, rig.driftarm(url) as service:
        service.put("/bandits/default", json={"rewards": {"window_seconds": 10}})
        sizes = []
        while (decisions := service.stats("default")["decisions"]) < 1_000_000:
            rig.drive(service, rig.vectors, seconds=10, batch=64, connections=4)
            sizes.append(rig.resident_bytes(service) / 1e6)
    print(
        f"A worker through {decisions:,} decisions: {median(sizes):.0f} MB, and at most {max(sizes):.0f} MB"
    )


def neighbour():
    """One bandit's latency while another, of the widest kind, learns a backlog in the same worker."""
    with rig.valkey() as url, rig.driftarm(url) as service, redis.from_url(url) as store:
        service.put("/bandits/light", json={})
        store.set(key("default", "lease"), "nobody")
        rig.drive(service, rig.named, seconds=10)
        store.delete(key("default", "lease"))
        times = []
        while service.stats("default")["pending"]:
            times.append(_milliseconds(lambda: service.decide("light")))
    print(
        "Beside a busy learner, /decide takes {:.0f} ms; p99 {:.0f} ms".format(
            *np.percentile(times, [50, 99])
        )
    )


def outage():
    with rig.valkey() as url, rig.driftarm(url) as service, redis.from_url(url) as store:
        service.decide("default")
        os.kill(pid := store.info()["process_id"], signal.SIGSTOP)
        try:
            slowest = max(_milliseconds(lambda: service.decide("default")) for _ in range(100))
        finally:
            os.kill(pid, signal.SIGCONT)
    print(f"With Redis hung, the slowest of 100 decisions takes {slowest:.0f} ms")


def backup():
    with rig.valkey() as url, rig.driftarm(url) as service, redis.from_url(url) as store:
        requests = [rig.vectors(np.random.default_rng(0))] * 1_000
        for _ in range(100):
            service.post("/decide/batch", json={"requests": requests}).raise_for_status()
        store.slowlog_reset()
        service.get("/bandits/default/backup").raise_for_status()
        pause = max(entry["duration"] for entry in store.slowlog_get(100)) / 1000
    print(f"A backup of 100,000 open decisions pauses Redis for {pause:.0f} ms")


def _milliseconds(call):
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


PARTS = {
    part.__name__: part
    for part in (
        freshness,
        actions,
        budgets,
        idle,
        open_decisions,
        memory,
        neighbour,
        outage,
        backup,
    )
}


def main(parts: Annotated[list[str] | None, typer.Argument(help=f"Default: {' '.join(PARTS)}")] = None):
    for name in parts or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    typer.run(main)
