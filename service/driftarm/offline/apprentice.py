"""Which lines of a dsjson log are from apprentice mode, in which the baseline is shown whatever the label.

There `_label_cost` scores the imitation of the baseline, and the real cost is `_original_label_cost`. Few
logs name their mode, so it is told from those two. Many lines fit both modes, such as any with no reward.
A mode lasts until someone changes it, so these take the mode of the latest line that fitted only one.
"""

import math
from collections.abc import Iterable

import msgspec
from msgspec import Struct, field


class _Label(Struct):
    cost: float = field(name="_label_cost", default=0.0)
    original_cost: float | None = field(name="_original_label_cost", default=None)


class _Outcome(_Label):
    a: list[int] | int = field(name="_a", default=0)

    @property
    def chosen(self) -> list[int]:
        return self.a[:1] if isinstance(self.a, list) else [self.a]


class _Line(_Label):
    mode: str | int | None = field(name="learningMode", default=None)
    a: list[int] = []
    index: int | None = field(name="_labelIndex", default=None)
    baseline: list[int] = field(name="_ba", default_factory=list)
    outcomes: list[_Outcome] = field(name="_outcomes", default_factory=list)

    @property
    def labels(self) -> list[_Label]:
        return [*self.outcomes] or [self]

    @property
    def has_both_costs(self) -> bool:
        return any(each.original_cost is not None for each in self.labels)

    def shows_apprentice(self) -> bool | None:
        """None if its costs fit both modes."""
        labels = [each for each in self.labels if each.original_cost is not None]
        if not all(math.isclose(each.cost, each.original_cost or 0, rel_tol=1e-6) for each in labels):
            return True
        departures: list[_Label]
        if self.outcomes:
            pairs = zip(self.outcomes, self.baseline, strict=False)
            departures = [each for each, action in pairs if each.chosen != [action]]
        else:
            departures = [self] if (self.a[:1] != [1] if self.index is None else self.index) else []
        # An apprentice earns nothing by departing from the baseline.
        return False if any(each.original_cost for each in departures) else None


class Modes:
    """Ask it of each line in turn."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        """`lines` are read only as far as the first that shows its mode, which those before it share."""
        unnamed = (_read(line) for line in lines if b"_original_label_cost" in line)
        shown = (each.shows_apprentice() for each in unnamed if each.mode is None)
        self._latest = next((each for each in shown if each is not None), False)

    def is_apprentice(self, line: bytes) -> bool:
        event = _read(line)
        if event.mode is not None:
            return str(event.mode).lower() in ("apprentice", "1")  # its name, or its number in Vowpal Wabbit
        if (shown := event.shows_apprentice()) is not None:
            self._latest = shown
        return self._latest and event.has_both_costs


def _read(line: bytes) -> _Line:
    try:
        return msgspec.json.decode(line, type=_Line)
    except (ValueError, RecursionError):  # the event's own reader names the fault
        return _Line()
