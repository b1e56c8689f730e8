"""What partitions cost, and how they spread one bandit over a cluster of three. It needs wrk."""

import tempfile
from pathlib import Path

import numpy as np
import typer

from loadtest import rig
from loadtest.shapes import CLICK_RATE, storefront
from tests.redis_servers import cluster


def measure(nodes, service, seconds, batch):
    """The worker's and the nodes' processor time for a round, and the busiest node's share of commands."""

    def totals():
        commands = [node.call("INFO")["total_commands_processed"] for node in nodes]
        times = [rig.processor_seconds(each.process.pid) for each in (service, *nodes)]
        stats = service.stats("default")
        return np.array([(stats["decisions"] + stats["rewards"]) / 2, times[0], sum(times[1:]), *commands])

    before = totals()
    rig.drive(
        service,
        storefront,
        seconds=seconds,
        click_rate=CLICK_RATE,
        batch=batch,
        connections=32 if batch == 1 else 4,
    )
    service.settled("default", 60)
    rounds, worker, store, *commands = totals() - before
    return 1e6 * worker / rounds, 1e6 * store / rounds, max(commands) / sum(commands)


def main(seconds: int = 8):
    print("| Partitions | Requests | Worker, us | Redis, us | Busiest node |\n|--:|---|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        rig.on_core(1),
        cluster(Path(folder)) as nodes,
        rig.driftarm(nodes[0].url, "--redis-cluster") as service,
    ):
        for partitions in (1, 4, 16):
            for batch in (1, 64):
                service.put("/bandits/default?reset=true", json={"partitions": partitions}).raise_for_status()
                kind, figures = "Single" if batch == 1 else "Batches", measure(nodes, service, seconds, batch)
                print(
                    "| {} | {} | {:,.0f} | {:,.0f} | {:.0%} |".format(partitions, kind, *figures), flush=True
                )


if __name__ == "__main__":
    typer.run(main)
