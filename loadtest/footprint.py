"""What named features cost in memory and in writes, and how that grows. It fails if a target is missed."""

import time
from functools import partial
from typing import Annotated

import numpy as np
import redis
import typer

from driftarm.redis.keys import key
from loadtest import rig
from loadtest.shapes import click, storefront

MAX_BYTES_PER_REWARD = 100e3
MAX_WORKER_BYTES, MAX_REDIS_BYTES = 450e6, 100e6  # for a hundred young bandits
MAX_GROWTH = 10


def writes(rounds=3_000, rewards=50, rate=5):
    """At this rate each reward has a swap to itself, which is the most that one can cost."""
    rng = np.random.default_rng(0)
    with rig.valkey() as url, _service(url) as service, redis.from_url(url) as store:
        store.config_set("auto-aof-rewrite-percentage", 0)  # so that the file's growth is what was written
        _play(service, ["default"], storefront, rng, rounds)
        before, started = store.info(), time.monotonic()
        for i in range(rewards):
            time.sleep(max(started + i / rate - time.monotonic(), 0))
            service.reward("default", service.decide("default", **storefront(rng))["id"], click(rng))
        service.settled("default")
        after = store.info()
        sent, written = (
            (after[n] - before[n]) / rewards for n in ("total_net_input_bytes", "aof_current_size")
        )
    print(
        f"After {rounds:,} rounds, at {rate} rewards a second, Redis is sent {sent / 1e3:,.0f} KB for each, "
        f"and writes {written / 1e3:,.0f} KB to disk"
    )
    return sent <= MAX_BYTES_PER_REWARD


def young():
    """Each bandit's ten rounds go in one batch, so none is decided with what the others taught."""
    rng, names, met = np.random.default_rng(0), [f"young{i}" for i in range(100)], True
    with rig.valkey() as url, _service(url) as service, redis.from_url(url) as store:
        for name in names:
            service.put(f"/bandits/{name}", json={}).raise_for_status()
        print(f"A worker that has learned nothing: {rig.resident_bytes(service) / 1e6:.0f} MB")
        for rounds in (10, 20, 30, 40):
            _play(service, names, storefront, rng, 10)
            worker, stored = rig.resident_bytes(service), store.info()["used_memory"]
            print(
                f"100 bandits of {rounds} rounds: {worker / 1e6:.0f} MB in the worker, of which "
                f"{_copies(service) / 1e6:.0f} MB are copies, and {stored / 1e6:.0f} MB in Redis"
            )
            met &= worker <= MAX_WORKER_BYTES and stored <= MAX_REDIS_BYTES
    return met


def growth():
    """With ten times the actions, or the features of one side, a bandit costs at most ten times as much.

    Weights are products of the two sides' features, so widening both costs more, and that has no target.
    """
    base = _costs()
    wider = {
        "Ten times the actions": _costs(offered=100),
        "Ten times the context's features": _costs(context_width=10),
        "Ten times the actions' features": _costs(action_width=10),
    }
    both = _costs(context_width=10, action_width=10)
    for name, costs in {"storefront": base, **wider, "Ten times the features of both": both}.items():
        print(
            "{}: a round takes {:.1f} ms; copies {:.1f} MB; snapshot {:.1f} MB".format(name, *costs),
            "({:.1f}, {:.1f} and {:.1f} times)".format(*costs / base),
        )
    return all((costs <= MAX_GROWTH * base).all() for costs in wider.values())


def ages():
    """One bandit's size as it learns. It has no target."""
    rng, played = np.random.default_rng(0), 0
    with rig.valkey() as url, _service(url) as service, redis.from_url(url) as store:
        for rounds in (300, 3_000, 30_000):
            _play(service, ["default"], storefront, rng, rounds - played, batch=250)
            played = rounds
            print(
                f"After {rounds:,} rounds: copies {_copies(service) / 1e6:.1f} MB; "
                f"snapshot {_snapshot(store) / 1e6:.1f} MB; worker {rig.resident_bytes(service) / 1e6:.0f} MB"
            )
    return True


def _costs(rounds=1_000, **shape):
    """A round's ms, and the MB of the bandit's copies and snapshot. A worker's own would hide the growth."""
    with rig.valkey() as url, _service(url) as service, redis.from_url(url) as store:
        before = rig.processor_seconds(service.process.pid)
        _play(service, ["default"], partial(storefront, **shape), np.random.default_rng(0), rounds)
        seconds = (rig.processor_seconds(service.process.pid) - before) / rounds
        return np.array([1e3 * seconds, _copies(service) / 1e6, _snapshot(store) / 1e6])


def _service(url):
    """These measure sizes, so a slow moment must not leave a decision unrecorded."""
    return rig.driftarm(url, "--decide-timeout-ms", 10_000)


def _play(service, bandits, shape, rng, rounds, batch=50):
    """Afterwards the worker holds a current copy of each bandit for deciding, and one for learning."""
    for start in range(0, rounds, batch):
        for bandit in bandits:
            requests = [{"bandit": bandit, **shape(rng)} for _ in range(min(batch, rounds - start))]
            decisions = _post_all(service, "/decide/batch", requests)
            rewards = [{"bandit": bandit, "id": each["id"], "reward": click(rng)} for each in decisions]
            receipts = _post_all(service, "/reward/batch", rewards)
            if failed := [each for each in receipts if each.get("status") != "accepted"]:
                raise SystemExit(f"A reward was not accepted: {failed[0]}")
            service.settled(bandit, 120)
    time.sleep(0.1)  # until the copies are due to be checked
    for bandit in bandits:
        service.decide(bandit, **shape(rng))


def _post_all(service, route, requests):
    return service.post(route, json={"requests": requests}).raise_for_status().json()["results"]


def _copies(service):
    return service.metric("driftarm_cache_bytes")


def _snapshot(store):
    return store.memory_usage(key("default", "snapshot"), samples=0)


PARTS = {part.__name__: part for part in (writes, young, growth, ages)}


def main(parts: Annotated[list[str] | None, typer.Argument(help=f"Default: {' '.join(PARTS)}")] = None):
    if missed := [name for name in parts or PARTS if not PARTS[name]()]:
        raise SystemExit(f"Missed the target: {', '.join(missed)}")


if __name__ == "__main__":
    typer.run(main)
