"""What learning in batches, and from a sample of the zeros, costs in regret.

Decisions are made a few hundred at a time from one snapshot, as a busy service makes them. Clicks are thinned
until 2% of uniform decisions get one.
"""

import random
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, product

import numpy as np
import typer

from benchmarks.production.worlds import WORLDS
from driftarm_policies.api.messages import DecideRequest, from_python
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.decider import Decider, Inquiry
from driftarm_policies.engine.learning import Progress, take_lessons
from driftarm_policies.engine.sampling import MOST_WEIGHT, sample_zeros
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.join.delays import Traffic
from driftarm_policies.join.lesson import Lesson
from driftarm_policies.rollout.state import Rollout
from driftarm_policies.simulation import worlds

CLICK_RATE, SWAP = 0.02, 250
CLICKS = {"publishers": WORLDS["publishers"], "newsletter": WORLDS["newsletter"], "ads": worlds.WORLDS["ads"]}
LEARNERS = (1, 1), (SWAP, 1), (SWAP, MOST_WEIGHT)  # the lessons taken at once, and the most weight of a zero


class Player:
    def __init__(self, seed, at_once, most_weight):
        self.config, self.at_once, self.most_weight = BanditConfig(), at_once, most_weight
        self.snapshot, self.rng = first_snapshot(self.config.policy, seed), np.random.default_rng(seed)
        self.progress, self.regret = Progress(), 0.0

    def play(self, requests, rates, luck):
        inquiries = [Inquiry(request, None, None, None, lambda _: self.rng) for request in requests]
        made, lessons = Decider(self.config, self.snapshot, Rollout(b"")).decide_all(inquiries), []
        for decided, its_rates, its_luck in zip(made, rates, luck, strict=True):
            rate = its_rates[decided.offer.actions.index(decided.record.draw.action)]
            self.regret += its_rates.max() - rate
            lessons.append((Lesson(decided.record.ticket(0), float(its_luck < rate)), 1))
        for start in range(0, len(lessons), self.at_once):
            some = lessons[start : start + self.at_once]
            some = sample_zeros(self.config, self.snapshot, some, self.most_weight, self.progress)
            take_lessons(self.config, self.snapshot, some, Traffic(0, 0, 0), self.progress)


def regrets(task):
    """Of each learner; and the share of the rewards that the last one skipped."""
    world, seed, count = task
    random.seed(seed)
    rounds, rng, scale = CLICKS[world].rounds(seed, count), np.random.default_rng([seed, 1]), None
    players = [Player(seed, *learner) for learner in LEARNERS]
    while some := list(islice(rounds, SWAP)):
        scale = scale or CLICK_RATE / np.mean([each.means.mean() for each in some])
        requests = [from_python({"context": e.context, "actions": e.actions}, DecideRequest) for e in some]
        luck = rng.random(len(some))
        for player in players:
            player.play(requests, [scale * each.means for each in some], luck)
    return *[player.regret for player in players], players[-1].progress.skipped_zeros / count


def main(rounds: int = 60_000, seeds: int = 2):
    print("| World | One by one | In batches | With sampling | Rewards skipped |\n|---|" + "--:|" * 4)
    with ProcessPoolExecutor() as pool:
        found = pool.map(regrets, product(CLICKS, range(seeds), [rounds]))
        for world in CLICKS:
            means = np.mean(list(islice(found, seeds)), axis=0)
            print("| `{}` | {:,.0f} | {:,.0f} | {:,.0f} | {:.0%} |".format(world, *means), flush=True)


if __name__ == "__main__":
    typer.run(main)
