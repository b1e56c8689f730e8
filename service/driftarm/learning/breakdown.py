"""What a batch earned by action and by group, and how much of it was imported, for the timeline."""

from collections import defaultdict
from heapq import nlargest

import msgspec

from driftarm_policies.api.lift import Lift
from driftarm_policies.join.lesson import Lesson

MAX_ACTIONS = 64


class Breakdown:
    def __init__(self) -> None:
        self.gains = defaultdict[str, float](float)  # by the fields of `Period`
        self._tallies = defaultdict[str, list[float]](lambda: [0, 0, 0.0])  # decisions, learned, reward

    def count_live(self, lessons: list[Lesson]) -> None:
        for lesson in lessons:
            ticket, count, earned = lesson.ticket, lesson.count, lesson.ticket.earned(lesson.change)
            self.gains["reward_squares"] += earned**2
            if lesson.action:
                tally = self._tallies[lesson.action]
                tally[1] += count
                tally[2] += earned
            if ticket.assignment and ticket.assignment.group == "baseline":
                self.gains["baseline_learned"] += count
                self.gains["baseline_reward"] += earned

    def count_imported(self, lessons: list[Lesson], regret: float) -> None:
        self.gains["imported"] += len(lessons)
        self.gains["imported_reward"] += sum([lesson.ticket.earned(lesson.change) for lesson in lessons])
        self.gains["imported_regret"] += regret

    def pack(self, report: Lift | None) -> bytes:
        """As `timeline/periods.lua` reads it."""
        commonest = nlargest(MAX_ACTIONS, self._tallies.items(), key=lambda item: item[1][1])
        fields: dict[str, object] = {
            "gains": {name: float(gain) for name, gain in self.gains.items()},
            "tallies": dict(commonest),
        }
        if report:
            bands = {
                "lift": (report.lift, report.low, report.high),
                "difference": (report.difference, report.difference_low, report.difference_high),
            }
            fields |= {name: band for name, band in bands.items() if None not in band}
        return msgspec.msgpack.encode(fields)
