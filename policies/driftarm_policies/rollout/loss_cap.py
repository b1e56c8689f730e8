"""The largest share that keeps the policy's cumulative shortfall within `max_loss`.

This is our own design. Count in units of what the baseline earns on one decision. Each decision adds
`max_loss` to an allowance. One that the policy makes takes away what the policy may be losing, by the low end
of the lift's interval, or a whole unit while its reward is still to come. The share then spends what is left
over a horizon, as if the policy were to earn nothing more:

    share = max_loss + left / horizon

Rewards are not negative, so a share of `max_loss` itself is always safe, and that is the least.
"""

import math

from driftarm_policies.rollout.groups import GroupCounts

LEAST_HORIZON = 1_000  # decisions
HORIZON_SHARE = 1 / 8  # of the decisions so far
LARGEST_SHARE = 0.95  # without a holdout, a later loss could not be seen
STEPS = 4  # for each doubling. Shares lie on a grid, so that replicas agree and few units change group.


def allowed_share(max_loss: float, counts: GroupCounts, rewarded: int, low: float | None) -> float:
    """`rewarded` of the policy's decisions have had their reward, and their lift is at least `low`."""
    made, waiting = counts.policy + counts.baseline, max(counts.policy - rewarded, 0)
    left = max_loss * made + (-1 if low is None else max(low, -1)) * rewarded - waiting
    share = max_loss + max(left, 0) / max(HORIZON_SHARE * made, LEAST_HORIZON)
    steps = math.floor(STEPS * math.log2(share / max_loss))
    return min(max_loss * math.pow(2, steps / STEPS), LARGEST_SHARE)
