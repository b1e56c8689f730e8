"""The troubles with a bandit's rewards that are still going on."""

from typing import NamedTuple

from driftarm.bandits.describing import Condition
from driftarm.timeline.periods import Activity, Counts, Sighting, Trouble

RECENT_SECONDS = 600
REFUSED_SHARE = 0.05  # of the rewarded decisions
# A trouble is over once it has been absent for this many of its own gaps, which chance seldom does.
GAPS, LEAST_QUIET_SECONDS, MOST_QUIET_SECONDS = 10, 60, 86_400


class Cases(NamedTuple):
    rewards: float
    last: float  # when the last was seen


def troubles_of(condition: Condition, now: float) -> dict[Trouble, Cases]:
    parts = _recent_counts(condition.activity, now)
    refused: dict[Trouble, float] = {
        "unknown": sum(part.refused - part.refused_late for part in parts),
        "late": sum(part.refused_late for part in parts),
        "out_of_range": sum(part.out_of_range for part in parts),
    }
    tolerated = REFUSED_SHARE * sum(part.rewarded for part in parts)
    counts = {trouble: count for trouble, count in refused.items() if count > tolerated}
    counts["set_aside"] = condition.info.stats.set_aside
    counts["skipped_zeros"] = condition.info.stats.skipped_zeros
    return {
        trouble: Cases(counts[trouble], seen.last)
        for trouble, seen in condition.activity.troubles.items()
        if counts.get(trouble) and not _is_over(seen, now)
    }


def _recent_counts(activity: Activity, now: float) -> list[Counts]:
    """Those of the last five to ten minutes, or since the last reward if there was none in those."""
    parts = [c for c in (activity.previous, activity.current) if c and c.start > now - RECENT_SECONDS]
    if activity.unrewarded and not any(part.rewarded for part in parts):
        return [activity.unrewarded] if activity.unrewarded.decisions or parts else []
    return parts


def _is_over(seen: Sighting, now: float) -> bool:
    return now - seen.last > min(max(GAPS * seen.gap, LEAST_QUIET_SECONDS), MOST_QUIET_SECONDS)
