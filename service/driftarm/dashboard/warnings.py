"""What is wrong with a bandit, in plain words."""

from itertools import takewhile

from driftarm.learning.crowding import crowding_warning
from driftarm.store.bandits import Condition
from driftarm.store.timeline import Period

FEW_DECISIONS = 20
USUAL_GAPS = 10  # warn after this many times the usual number of decisions between rewards
BEHIND_SECONDS = 10
REFUSED_SHARE = 0.05


def warnings_for(condition: Condition, latest: list[Period], now: int) -> list[str]:
    """`latest` are the periods of the last ten minutes."""
    stats, warnings = condition.info.stats, []
    silent = list(takewhile(lambda period: not period.rewarded, reversed(latest)))
    unrewarded = sum(period.decisions for period in silent)
    usual_gap = (stats.decisions - unrewarded) / condition.rewarded if condition.rewarded else 0
    if unrewarded >= max(FEW_DECISIONS, USUAL_GAPS * usual_gap):
        warnings.append(
            f"No rewards are arriving: none has come in {now - silent[-1].start} s, over {unrewarded:,.0f} "
            "decisions. Check that your system calls /reward."
        )
    refused = sum(period.refused for period in latest)
    if refused > REFUSED_SHARE * sum(period.rewarded for period in latest):
        warnings.append(
            f"In the last ten minutes, {refused:,.0f} rewards matched no open decision. Check their ids, or "
            "lengthen the reward window."
        )
    if condition.lag_seconds > BEHIND_SECONDS:
        warnings.append(
            f"The learner is behind: {stats.pending:,} rewards are waiting, the oldest for "
            f"{condition.lag_seconds:,.0f} s. Check that a worker is learning."
        )
    if condition.crowded_features:
        warnings.append(crowding_warning(condition.crowded_features))
    if stats.set_aside:
        warnings.append(
            f"Rewards that could not be learned: {stats.set_aside:,}. The service's log has each."
        )
    return warnings
