"""The events of a span, each with its reason."""

import json

from driftarm.dashboard.schema import Change, Mark
from driftarm.timeline.marks import StoredMark
from driftarm.timeline.periods import Period

_RESTARTS = {
    "manual": "an operator asked for it",
    "schedule": "its schedule was due",
    "drift": "the rewards had drifted",
}


def marks_of(stored: list[StoredMark], periods: list[Period], start: int, seconds: int) -> list[Mark]:
    """`seconds` is the length of a period. Restarts that have no mark are put at the start of theirs."""
    marks = [_mark(each) for each in stored if each.time >= start]
    # A restart reaches the periods just after its mark is made, which may be in the next one.
    marked = {
        (each.time + lag) // seconds * seconds for each in stored if each.kind == "restart" for lag in (0, 1)
    }
    marks += [
        Mark(period.start, "restart", "Restarted at about this time. The reason was not kept.")
        for period in periods
        if period.restarts and period.start not in marked
    ]
    return sorted(marks, key=lambda mark: mark.time)


def _mark(stored: StoredMark) -> Mark:
    time, detail = stored.time, json.loads(stored.detail)
    match stored.kind:
        case "restart":
            count = sum(detail.values())
            reasons = " and ".join(_RESTARTS.get(reason, reason) for reason in detail)
            return Mark(time, "restart", f"Restarted{f' {count:,} times' * (count > 1)}, because {reasons}.")
        case "config":
            count, changes = detail[0], [Change(*each) for each in detail[1]]
            words = [f"`{c.key}` from {_shown(c.before)} to {_shown(c.after)}" for c in changes[:3]]
            rest = f", and {count - len(words)} more" if count > len(words) else ""
            return Mark(time, "config", f"Changed {', '.join(words) or 'the configuration'}{rest}.", changes)
        case "reset":
            return Mark(time, "config", "Reset, so it began again with nothing learned.")
        case "rollback":
            return Mark(time, "rollback", "Rolled back to a checkpoint.", checkpoint=detail / 1e6)
        case "lift_reset":
            return Mark(time, "lift_reset", "The measurement of lift was started afresh.")


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
