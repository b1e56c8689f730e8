"""A worker at three times its capacity: what it sheds, what it records, and how a quiet bandit fares.

The flood keeps to its rate whatever the worker does, as real traffic would.
"""

import asyncio
import gc
import json
import time
from collections import Counter, deque

import numpy as np
import typer
import uvloop

from loadtest import rig
from loadtest.shapes import CLICK_RATE, storefront

MAX_CONNECTIONS = 4_000
QUIET_RATE = 50


class Caller(asyncio.Protocol):
    """One connection. It does as little as it can, so that one core can send the flood."""

    def __init__(self, traffic):
        self.traffic, self.received, self.route = traffic, b"", None

    def connection_made(self, transport):
        """A connection that has never asked for anything is not kept open."""
        self.transport = transport
        transport.write(b"GET /healthz HTTP/1.1\r\n\r\n")

    def post(self, route, body):
        self.sent_at, self.route = time.perf_counter(), route
        head = b"POST /%b HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (route, len(body))
        self.transport.write(head + body)

    def data_received(self, data):
        self.received += data
        if not self.received.endswith(b"}"):
            return None
        reply, self.received, traffic = self.received, b"", self.traffic
        if self.route == b"reward":
            traffic.counts["reward " + reply[9:12].decode()] += 1
        elif self.route and reply[9:12] == b"200":
            decision = json.loads(reply.partition(b"\r\n\r\n")[2])
            traffic.counts["recorded" if decision["recorded"] else "unrecorded"] += 1
            traffic.seconds.append(time.perf_counter() - self.sent_at)
            reward = {
                "bandit": traffic.bandit,
                "id": decision["id"],
                "reward": int(traffic.rng.random() < CLICK_RATE),
            }
            return self.post(b"reward", json.dumps(reward).encode())
        elif self.route:
            traffic.counts["decide " + reply[9:12].decode()] += 1
        traffic.idle.append(self)


class Traffic:
    def __init__(self, bandit, rate):
        self.bandit, self.rate, self.rng = bandit, rate, np.random.default_rng(0)
        self.idle, self.counts, self.seconds = deque(), Counter(), []
        self.bodies = [json.dumps(storefront(self.rng) | {"bandit": bandit}).encode() for _ in range(997)]

    async def connect(self, port):
        for _ in range(min(int(self.rate), MAX_CONNECTIONS)):
            await asyncio.get_running_loop().create_connection(lambda: Caller(self), "127.0.0.1", port)

    async def send(self, seconds):
        began, sent = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < seconds:
            for sent in range(sent + 1, int(elapsed * self.rate) + 1):  # noqa: B020
                if self.idle:
                    self.idle.pop().post(b"decide", self.bodies[sent % len(self.bodies)])
                else:
                    self.counts["unsent"] += 1
            await asyncio.sleep(0.001)
        await asyncio.sleep(1)
        for caller in self.idle:
            caller.transport.close()


async def measure(port, rate, seconds):
    both = Traffic("default", rate), Traffic("quiet", QUIET_RATE)
    for each in both:
        await each.connect(port)
    await asyncio.sleep(1)
    gc.disable()  # a pause of the callers' own would count as the worker's
    await asyncio.gather(*(each.send(seconds) for each in both))
    gc.enable()
    return both


def main(seconds: int = 15):
    with rig.valkey() as url, rig.driftarm(url) as service:
        service.put("/bandits/quiet", json={}).raise_for_status()
        capacity = rig.drive(service, storefront, seconds=6, click_rate=CLICK_RATE).rounds
        print(f"The worker's capacity is {capacity:,.0f} rounds a second.\n")
        print("| Load | Recorded, a second | Unrecorded | Shed | Quiet: median, ms | p99 | Quiet: missed |")
        print("|--:|" + "--:|" * 6)
        for times in (0, 0.5, 2, 3):
            service.settled("default", 120)
            flood, quiet = uvloop.run(measure(service.port, times * capacity, seconds))
            if others := flood.counts.keys() - {"recorded", "unrecorded", "decide 503", "reward 200"}:
                print({name: flood.counts[name] for name in others})
            counts = (
                flood.counts["recorded"] / seconds,
                flood.counts["unrecorded"],
                flood.counts["decide 503"],
            )
            missed = quiet.counts.total() - quiet.counts["recorded"] - quiet.counts["reward 200"]
            figures = times, *counts, *1e3 * np.quantile(quiet.seconds, [0.5, 0.99]), missed
            print("| {} | {:,.0f} | {:,} | {:,} | {:.1f} | {:.1f} | {} |".format(*figures), flush=True)


if __name__ == "__main__":
    typer.run(main)
