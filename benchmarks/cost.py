"""The time that a decision and its reward take in process."""

import time
from statistics import median

import numpy as np

from benchmarks.peers import VowpalWabbit
from driftarm_policies import Bandit
from driftarm_policies.simulation.play import play
from driftarm_policies.simulation.worlds import WORLDS, Round


def microseconds(players_and_rounds, turns=10):
    """For each player, the median over turns of the time per round. Taking turns evens out the machine."""
    times = [[] for _ in players_and_rounds]
    for turn in range(turns):
        for (player, rounds), own_times in zip(players_and_rounds, times, strict=True):
            share, started = rounds[turn::turns], time.perf_counter()
            sum(play(player, share))
            own_times.append((time.perf_counter() - started) / len(share) * 1e6)
    return map(median, times)


def catalogue(size, count):
    """Fifty actions a round, from `size` ids."""
    rng, rounds = np.random.default_rng(0), []
    rates = rng.uniform(0.02, 0.3, size)
    for _ in range(count):
        offered = rng.choice(size, 50, replace=False)
        actions = [{"id": f"ad{i}", "features": {"topic": f"t{i % 5}"}} for i in offered]
        context = {"device": f"d{rng.integers(3)}", "age": rng.uniform(18, 80)}
        rounds.append(Round(context, actions, rates[offered], rng.binomial(1, rates[offered])))
    return rounds


def taught(size):
    """A bandit that has had a reward for every id, and rounds to time it on."""
    bandit = Bandit(seed=0)
    for i in range(5_000):
        action = {"id": f"ad{i % size}", "features": {"topic": f"t{i % size % 5}"}}
        bandit.reward(
            bandit.decide(actions=[action], context={"device": f"d{i % 3}", "age": i % 60}).id, i % 7 // 6
        )
    return bandit, catalogue(size, 5_000)


if __name__ == "__main__":
    rounds = list(WORLDS["rotate"].rounds(0))
    ours, theirs = microseconds([(Bandit(seed=0), rounds), (VowpalWabbit("--squarecb", 0), rounds)])
    print(f"20 actions of 8 numbers: driftarm {ours:.0f} us, Vowpal Wabbit --squarecb {theirs:.0f} us")
    few, many = microseconds([taught(50), taught(5_000)])
    print(f"50 actions offered: {few:.0f} us from 50 ids, {many:.0f} us from 5,000 ({many / few:.2f} times)")
