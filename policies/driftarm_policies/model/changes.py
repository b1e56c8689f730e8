"""Weighing the filters against each other, and noticing when the world has changed.

Every filter sees every reward, so finding the right memory length costs no exploration. The weights are
Bayesian, with fixed share (Herbster and Warmuth 1998) so that the best filter may change. A change is
declared by Page's CUSUM on how much better a fast filter has predicted than the slow ones. If those are
right, false alarms come at least exp(ALARM) rounds apart on average, for each fast filter.
"""

import math

from driftarm_policies.arrays import Array
from driftarm_policies.compiled import compiled

SHARE = 3e-4
ALARM = 14.0
MAX_EVIDENCE = 5.0  # from one reward, so that an outlier is not a change


@compiled
def reweigh(weights: Array, cusums: Array, likelihood: Array, slow: int) -> tuple[float, bool]:
    """Update both arrays, in which the first `slow` filters are the slow ones.

    Returns the weight that those had, and whether to raise an alarm.
    """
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
