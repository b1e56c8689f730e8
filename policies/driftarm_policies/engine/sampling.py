"""A learner that has fallen behind learns a weighted sample of the zeros (McMahan et al. 2013).

Where rewards are rare, nearly all that there is to learn is in the successes. So one zero in w is learned,
with a weight of w, and the others are only counted. A reward that comes late takes back a whole zero, which
is what its decision had taught on average.
"""

from random import random
from typing import Any

from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.learning import Progress
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.join.lesson import Lesson

MOST_WEIGHT = 16
ZEROS_KEPT = 8  # at least, for each other reward. That keeps 8/9 of the information (Ury 1975).


def sample_zeros(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    lessons: list[tuple[Lesson, int]],
    most_weight: int,
    progress: Progress,
) -> list[tuple[Lesson, int]]:
    """The lessons with their new weights. Only the reward model takes weights, so only `adaptive` samples."""
    if most_weight < 2 or config.frozen or not config.policy.decides_by_model:
        return lessons
    if (weight := min(most_weight, MOST_WEIGHT, int(snapshot.model.zeros_per_other / ZEROS_KEPT))) < 2:
        return lessons
    sampled = []
    for lesson, own in lessons:
        if own and lesson.reward == 0 and lesson.before is None and lesson.trial_total is None:
            is_kept = random() * weight < 1
            progress.skipped_zeros += not is_kept
            sampled.append((lesson, weight * is_kept))
        else:
            sampled.append((lesson, own))
    return sampled
