"""Pages of three slots, beside Vowpal Wabbit's `--ccb_explore_adf` tuned in hindsight."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product
from statistics import fmean
from typing import Annotated

import numpy as np
import typer
import vowpalwabbit

from driftarm_policies import Bandit

ITEMS, SEGMENTS, PAGES, LAST = 25, 3, 8_000, 2_000
ATTENTION = np.array([1, 0.6, 0.4])
VW_SETTINGS = [
    f"{exploration} -l {rate} --power_t {power}"
    for exploration, (rate, power) in product(
        ("--epsilon 0.1", "--squarecb --gamma_scale 10"), ((0.5, 0.5), (0.05, 0.5), (0.005, 0))
    )
]


class Driftarm:
    def __init__(self, seed):
        self.bandit, self.actions = Bandit(seed=seed), [{"id": f"{item}"} for item in range(ITEMS)]

    def choose(self, segment):
        context = {"segment": f"s{segment}"}
        self.decision = self.bandit.decide(actions=self.actions, context=context, slots=len(ATTENTION))
        return [int(slot.action) for slot in self.decision.slots]

    def learn(self, clicks):
        for slot, click in enumerate(clicks):
            self.bandit.reward(self.decision.id, float(click), slot=slot)


class Vowpal:
    def __init__(self, seed, settings):
        self.model = vowpalwabbit.Workspace(
            f"--ccb_explore_adf -q UA --quiet --random_seed {seed} {settings}"
        )
        self.actions = [f"ccb action |A item{item}" for item in range(ITEMS)]

    def choose(self, segment):
        self.lines = [f"ccb shared |U s{segment}", *self.actions]
        self.chosen = [slot[0] for slot in self.model.predict(self.lines + ["ccb slot |"] * len(ATTENTION))]
        return [item for item, _ in self.chosen]

    def learn(self, clicks):
        outcomes = zip(self.chosen, clicks, strict=True)
        self.model.learn(
            self.lines + [f"ccb slot {item}:{-int(click)}:{p} |" for (item, p), click in outcomes]
        )


def play(task):
    """The regret, and what the last pages earn as a share of the best. With drift, tastes change twice."""
    settings, drifts, seed = task
    rng, earned, best = np.random.default_rng(seed), [], []
    learner = Vowpal(seed, settings) if settings else Driftarm(seed)
    tastes = rng.beta(3, 17, (3, SEGMENTS, ITEMS))  # click rates near 15%
    for page, (segment, luck) in enumerate(
        zip(rng.integers(SEGMENTS, size=PAGES), rng.random((PAGES, 3)), strict=True)
    ):
        rates = tastes[drifts * 3 * page // PAGES, segment]
        chances = ATTENTION * rates[learner.choose(segment)]
        learner.learn(luck < chances)
        earned.append(chances.sum())
        best.append(ATTENTION @ np.sort(rates)[::-1][:3])
    return sum(best) - sum(earned), sum(earned[-LAST:]) / sum(best[-LAST:])


def main(seeds: Annotated[int, typer.Option(min=1)] = 3):
    """Vowpal Wabbit's setting is chosen on the first seed."""
    print("| Tastes | driftarm | VW, tuned | driftarm's last pages | VW's |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for drifts in (False, True):
            trials = pool.map(play, [(each, drifts, 0) for each in VW_SETTINGS])
            first, tuned = min(zip(trials, VW_SETTINGS, strict=True))
            ours = list(pool.map(play, [(None, drifts, seed) for seed in range(seeds)]))
            theirs = [first, *pool.map(play, [(tuned, drifts, seed) for seed in range(1, seeds)])]
            regrets = (f"{fmean(regret for regret, _ in runs):,.0f}" for runs in (ours, theirs))
            shares = (f"{fmean(share for _, share in runs):.2f}" for runs in (ours, theirs))
            print(
                "|", " | ".join(["Change twice" if drifts else "Still", *regrets, *shares]), "|", flush=True
            )


if __name__ == "__main__":
    typer.run(main)
