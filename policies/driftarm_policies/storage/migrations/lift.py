"""The measurement of lift in format 2, which was for each decision and knew no times.

It becomes one cohort that is older than any other, in which each decision is a unit. Its sums were weighted
by the inverse of each group's share, and keep those weights, at the scale of today's.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from driftarm_policies.rollout.cohorts import NEVER, Audience, Cohort, Earnings
from driftarm_policies.rollout.groups import BASELINE, POLICY
from driftarm_policies.rollout.measurement import Measurement
from driftarm_policies.rollout.observations import REWARD, Visit

LONG_AGO = -(10**9)


def upgrade_measurement(
    old: Mapping[str, Any] | None, epoch: int, visits: Iterable[Visit | None]
) -> Measurement:
    """`visits` are those of the decisions that it had yet to count."""
    is_current = old and old["epoch"] == epoch and any(old["decisions"])
    measurement = Measurement(epoch, [_cohort(old)] if old and is_current else [])
    for visit in filter(None, visits):
        measurement.visit(visit)
    return measurement


def _cohort(old: Mapping[str, Any]) -> Cohort:
    compared, overall, treated = old["compared"], old["overall"], old["treated"]
    share = (compared[POLICY] + 0.5) / (sum(compared) + 1)
    overlap, audiences, earnings = share * (1 - share), [], []
    for side in (POLICY, BASELINE):
        count, part = compared[side], compared[side] / max(sum(compared), 1)
        units, sums = (
            np.array([overall[name][side], overall[name][side], treated[name][side]])
            * [[overlap], [overlap], [1]]
            for name in ("weights", "rewards")
        )
        weighted = units[0].sum()
        agreement = old["agreement"] * old["decisions"][side] / sum(old["decisions"])
        audiences.append(
            Audience(
                *(old["decisions"][side], agreement, count, count, weighted),
                visits=count * units[0] / (weighted or 1),
                units=units,
                shares=count * share,
                overlap=count * overlap,
                overlap_shares=count * overlap * share,
                odds=count * share**2 / (1 - share),
            )
        )
        earnings.append(
            Earnings(
                old["rewards"][side],
                sums,
                weighted_heard=weighted,
                nonzero=int(np.ceil(overall["nonzero"] * part)),
                magnitude=count * np.abs(sums[0]).sum() / (weighted or 1),
                negatives=int((sums < 0).any()),
                split_total=count * sums[0].sum() / (weighted or 1),
            )
        )
    arrivals = {(side, NEVER): compared[side] for side in (POLICY, BASELINE)}
    return Cohort(
        LONG_AGO,
        LONG_AGO + 1,
        (audiences[0], audiences[1]),
        {REWARD: (earnings[0], earnings[1])},
        {},
        arrivals,
    )
