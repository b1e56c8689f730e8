"""The largest share that keeps the policy's cumulative shortfall within `max_loss`.

This is our own design. Count in units of what the baseline earns on one decision. Each decision adds `rate`,
which is most of `max_loss`, to an allowance. One that the policy makes takes away what the policy may be
losing, by the low end of the lift's interval, or a whole unit while its reward is still to come. The share
then spends what is left over a horizon, or pays back what is overspent, as if the policy earned nothing more:

    share = rate + left / horizon

That is the worst case because rewards are not negative.
"""

import math

from driftarm_policies.rollout.groups import GroupCounts

RATE = 0.8  # of `max_loss`. The rest is a margin, since some units make more decisions than others.
LEAST_SHARE = 1 / 4  # of the rate, so that the measurement goes on
LEAST_HORIZON = 500  # decisions
HORIZON_SHARE = 1 / 8  # of the decisions so far
LARGEST_SHARE = 0.95  # without a holdout, a later loss could not be seen
STEPS = 4  # for each doubling. Shares lie on a grid, so that replicas agree and few units change group.


def allowed_share(max_loss: float, counts: GroupCounts, rewarded: int, low: float | None) -> float:
    """`rewarded` of the policy's decisions have had their reward, and their lift is at least `low`."""
    made, waiting = counts.policy + counts.baseline, max(counts.policy - rewarded, 0)
    rate = RATE * max_loss
    left = rate * made + (-1 if low is None else max(low, -1)) * rewarded - waiting
    share = max(rate + left / max(HORIZON_SHARE * made, LEAST_HORIZON), LEAST_SHARE * rate)
    steps = math.trunc(STEPS * math.log2(share / rate))
    return min(rate * math.pow(2, steps / STEPS), LARGEST_SHARE)
