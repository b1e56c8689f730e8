"""The entries of the stream that go into one swap, and which of them are only counted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from random import random
from typing import NamedTuple

from driftarm.bandits.copies import BanditCopy
from driftarm.learning.backlog import Entry
from driftarm.learning.breakdown import Breakdown
from driftarm_policies.engine import learning
from driftarm_policies.engine.learning import Progress
from driftarm_policies.engine.sampling import sample_zeros
from driftarm_policies.join.delays import Outage, Traffic
from driftarm_policies.join.lesson import Lesson
from driftarm_policies.rollout.observations import Visit
from driftarm_policies.storage.records import load_entry

MIXED_BYTES = 128 * 2**10  # of the entries that are mixed, and so must all be learned before a swap

Read = tuple[Entry, Lesson | None]


class Chunk(NamedTuple):
    """The first so many entries, read."""

    length: int
    observed: list[Visit | Lesson]  # in order
    to_learn: list[Read]


def read_chunk(entries: Sequence[Entry]) -> Chunk:
    observed, to_learn, length, size = list[Visit | Lesson](), list[Read](), 0, 0
    while length < len(entries) and size <= MIXED_BYTES:
        entry = entries[length]
        length, size = length + 1, size + len(entry.lesson)
        if isinstance(read := load_entry(entry.lesson) if entry.lesson else None, dict):
            observed += read["visits"]
        else:
            observed += [read] if read else []
            to_learn.append((entry, read))
    return Chunk(length, observed, _mixed(to_learn))


def _mixed(listed: list[Read]) -> list[Read]:
    """With the silent decisions spread evenly among the rest.

    Those are queued in blocks, and a run of failures between runs of successes would look like drift.
    """
    kinds: tuple[list[Read], list[Read]] = [], []
    for entry, lesson in listed:
        kinds[bool(lesson and lesson.is_silent)].append((entry, lesson))
    placed = [((place + 0.5) / len(kind), each) for kind in kinds for place, each in enumerate(kind)]
    return [each for _, each in sorted(placed, key=itemgetter(0))]


@dataclass
class Batch:
    copy: BanditCopy
    traffic: Traffic
    outages: list[Outage]
    rolled_back_at: float
    most_weight: int  # of a sampled zero
    progress: Progress = field(default_factory=Progress)
    breakdown: Breakdown = field(default_factory=Breakdown)

    def learn(self, entries: list[Read]) -> None:
        for kind, run in groupby(entries, _kind_of):
            if kind == "restart":
                for entry, _ in run:
                    self._restart(entry)
            else:
                self._take(
                    [(entry, lesson) for entry, lesson in run if lesson], are_imported=kind == "import"
                )

    def _restart(self, entry: Entry) -> None:
        if entry.time >= self.rolled_back_at:
            learning.restart(self.copy.config.policy, self.copy.snapshot, "manual", self.progress)
            self.copy.snapshot.counters.imported = [(entry.time, entry.time)]

    def _take(self, entries: list[tuple[Entry, Lesson]], *, are_imported: bool) -> None:
        copy, progress, regret = self.copy, self.progress, self.progress.estimated_regret
        weighed = [(lesson, int(self._teaches(entry, lesson))) for entry, lesson in entries]
        if not are_imported:
            weighed = sample_zeros(copy.config, copy.snapshot, weighed, self.most_weight, progress)
        learning.take_lessons(copy.config, copy.snapshot, weighed, self.traffic, progress)
        if not are_imported:
            return self.breakdown.count_live([lesson for _, lesson in entries])
        for (entry, _), (_, weight) in zip(entries, weighed, strict=True):
            if weight:
                self._note_import(entry.time)
        self.breakdown.count_imported([lesson for _, lesson in entries], progress.estimated_regret - regret)

    def _note_import(self, time: float) -> None:
        spans = self.copy.snapshot.counters.imported
        start = spans.pop()[0] if spans[-1][1] >= self.rolled_back_at else time
        spans.append((start, time))

    def _teaches(self, entry: Entry, lesson: Lesson) -> bool:
        """What was decided or imported before a rollback is only counted.

        Silence is learned only as far as a reward could have been heard.
        """
        if lesson.time is None:
            return entry.time >= self.rolled_back_at
        curve = self.copy.snapshot.delays.curve
        return lesson.time >= self.rolled_back_at and (
            not lesson.is_silent or random() < curve.belief_in_silence(lesson.time, lesson.age, self.outages)
        )


def _kind_of(read: Read) -> str:
    return "restart" if not read[1] else "import" if read[1].action is None else "live"
