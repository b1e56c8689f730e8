"""`python -m chaos.run`: faults in a seeded order, with a check after each round of them."""

import random
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext

import typer

from chaos import faults, sticky
from chaos.checker import Verdict, check
from chaos.system import system
from chaos.traffic import traffic


def episode(under_test, chosen, seed):
    rng = random.Random(seed)
    under_test.reset_bandits()
    urls = [replica.url for replica in under_test.replicas]
    with traffic(urls, seed) as history, sticky.watching(under_test, history):
        for fault in chosen:
            time.sleep(rng.uniform(0.2, 0.5))
            fault(under_test, history, rng)
        time.sleep(0.5)
    return check(under_test, history)


def campaign(topology, count, seed):
    """So many faults, on one server or else with replicas. Returns the problems that were found."""
    rng, total, struck = random.Random(seed), Verdict(), Counter()
    kinds = faults.ROUNDS[topology] if topology else [*faults.SLOW, *faults.QUICK * 4]
    with system(topology) if count else nullcontext() as under_test:
        while struck.total() < count:
            chosen = rng.sample(kinds, min(len(kinds), count - struck.total()))
            total.add(verdict := episode(under_test, chosen, rng.randrange(10**9)))
            struck.update(fault.__name__ for fault in chosen)
            line = f"{topology or 'One server'}, {struck.total()} faults: {_summary(total)}"
            print(line, *verdict.lost[:5], *verdict.wrong[:5], sep="\n", flush=True)
        if count and not topology:
            total.add(episode(under_test, [faults.empty_redis, faults.drop_replies], seed))
            print(f"And a Redis that came back empty: {_summary(total)}\n{dict(struck)}", flush=True)
    return [*(f"{id} was lost" for id in total.lost), *total.wrong]


def main(count: int = 900, sentinel: int = 55, cluster: int = 100, seed: int = 0):
    """So many faults on one server, and beside those, so many under Sentinel and on a cluster."""
    with ProcessPoolExecutor(2) as pool:
        found = pool.map(_reported, [None, "Sentinel", "Cluster"], [count, sentinel, cluster], [seed] * 3)
        if problems := [problem for each in found for problem in each]:
            raise SystemExit("\n".join(problems[:20]))


def _reported(*arguments):
    """A failure is printed here, since not every exception can be sent from one process to another."""
    try:
        return campaign(*arguments)
    except Exception as error:
        traceback.print_exc()
        return [f"A campaign stopped: {error}"]


def _summary(verdict):
    counts = f"{verdict.accepted:,} rewards accepted, {verdict.written_off:,} decisions written off early"
    counts += f", {verdict.ads:,} drawn from a budget or a cap, {verdict.repeats:,} sticky repeats"
    counts += f", {verdict.forgotten:,} unrewarded decisions forgotten in a failover" * bool(
        verdict.forgotten
    )
    return f"{counts}, {len(verdict.lost)} lost, {len(verdict.wrong)} wrong"


if __name__ == "__main__":
    typer.run(main)
