"""Weighing predictors against each other, and noticing when the world has changed.

Every predictor sees every reward, so finding the right memory length costs no exploration. The weights are
Bayesian, with fixed share (Herbster and Warmuth 1998) so that the best predictor may change. A change is
declared by Page's CUSUM on how much better a fast predictor has done than the slow ones. If those are
right, false alarms come at least exp(ALARM) rounds apart on average, for each fast predictor.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from driftarm_policies.arrays import Array, Indices, uniform
from driftarm_policies.jit.compiled import subroutine
from driftarm_policies.state import Stored

SHARE = 3e-4  # so the best predictor is expected to change about once in 3,000 rewards
ALARM = 14.0  # a false one in a million rewards
NEGLIGIBLE = 0.05  # of the best predictor's weight; lighter ones are left out of a forecast
MAX_EVIDENCE = 5.0  # from one reward, so that an outlier is not a change
WARM_UP = 30  # rewards before there can be an alarm
REPEAT_ALARM_WINDOW = 15  # rewards; an alarm this soon after another has the same cause
SETTLED = 50  # rewards on which the slow predictors must have led, for an alarm to count as a change

# An alarm is a sum of these flags, or 0 for none. If the slow predictors never fitted it is no `CHANGE`,
# since the fault may be the model's and not the world's.
Alarm = int
RAISED, CHANGE, REPEAT = 1, 2, 4

SEEN, LED, ALARMED_AT = range(3)


class Watch(NamedTuple):
    """A `ChangeDetector`, as compiled code changes it."""

    weights: Array
    cusums: Array
    counts: Indices


class ChangeDetector(Stored):
    weights: Array  # of the predictors, the slowest first
    cusums: Array
    seen: int = 0
    settled: int = 0  # rewards since the last alarm on which the slow predictors led
    alarmed_at: int = 0

    @classmethod
    def over(cls, predictors: int) -> Self:
        return cls(uniform(predictors), np.zeros(predictors))

    def watch(self) -> Watch:
        return Watch(self.weights, self.cusums, np.array((self.seen, self.settled, self.alarmed_at)))

    def keep(self, watch: Watch) -> None:
        self.seen, self.settled, self.alarmed_at = watch.counts.tolist()


@subroutine
def observe(watch: Watch, likelihoods: Array, slow: int) -> Alarm:
    """Take in the likelihood that each predictor gave one reward. The first `slow` are the slow ones."""
    weights, cusums, counts = watch
    counts[SEEN] += 1
    slow_weight, alarmed = _reweigh(weights, cusums, likelihoods, slow)
    if counts[SEEN] <= WARM_UP:
        cusums.fill(0)
        return 0
    counts[LED] += slow_weight > 0.5
    if not alarmed:
        return 0
    is_repeat = counts[SEEN] - counts[ALARMED_AT] <= REPEAT_ALARM_WINDOW
    alarm: Alarm = RAISED + CHANGE * (counts[LED] >= SETTLED) + REPEAT * is_repeat
    counts[LED], counts[ALARMED_AT] = 0, counts[SEEN]
    for m in range(len(weights)):
        weights[m], cusums[m] = (weights[m] + 1 / len(weights)) / 2, 0.0
    return alarm


@subroutine
def _reweigh(weights: Array, cusums: Array, likelihood: Array, slow: int) -> tuple[float, bool]:
    """Update both arrays. Returns the weight that the slow predictors had, and whether to raise an alarm."""
    total = slow_total = slow_weight = 0.0
    for m in range(len(weights)):
        total += weights[m] * likelihood[m]
        if m < slow:
            slow_total, slow_weight = total, slow_weight + weights[m]
    alarm = False
    for m in range(len(weights)):
        weights[m] = (1 - SHARE) * weights[m] * likelihood[m] / total + SHARE / len(weights)
        if m >= slow:
            evidence = math.log(likelihood[m] * slow_weight / slow_total)
            cusums[m] = max(cusums[m] + min(evidence, MAX_EVIDENCE), 0.0)
            alarm |= cusums[m] > ALARM
    return slow_weight, alarm
