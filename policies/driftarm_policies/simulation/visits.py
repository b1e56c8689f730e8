"""What a roll-out adds to a world: an old rule to be the baseline, and visitors who come back."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import fmean

import numpy as np

from driftarm_policies.simulation.worlds import Round

STUDIED_ROUNDS = 200
RETURNING = 0.7  # the share of visits that are not a visitor's first
RECENT_VISITS = 500  # of each kind of visitor. Those who return are drawn from these.


def visits(rounds: Iterable[Round], seed: int) -> Iterator[dict[str, str]]:
    """For each round, the `baseline` and `unit` of its request.

    The old rule ranks the actions by their mean over the first rounds, as a past A/B test would have, and
    offers everyone the best that is available. A visitor keeps the context's categories from visit to visit.
    """
    rng, rest = np.random.default_rng([seed, 3]), iter(rounds)
    studied = list(islice(rest, STUDIED_ROUNDS))
    scores = _mean_rewards(studied)
    recent = defaultdict[tuple[object, ...], deque[str]](lambda: deque(maxlen=RECENT_VISITS))
    for number, round_ in enumerate(chain(studied, rest)):
        alike = recent[tuple(value for value in round_.context.values() if isinstance(value, str | bool))]
        returns = rng.random() * RECENT_VISITS < RETURNING * len(alike)
        alike.append(alike[rng.integers(len(alike))] if returns else f"visitor-{seed}-{number}")
        baseline = max((action["id"] for action in round_.actions), key=lambda id: scores.get(id, -np.inf))
        yield {"baseline": baseline, "unit": alike[-1]}


def _mean_rewards(rounds: Sequence[Round]) -> dict[str, float]:
    seen = defaultdict[str, list[float]](list)
    for round_ in rounds:
        for action, mean in zip(round_.actions, round_.means.tolist(), strict=True):
            seen[action["id"]].append(mean)
    return {id: fmean(means) for id, means in seen.items()}
