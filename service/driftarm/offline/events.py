"""A log with a JSON object on each line: our export, or Vowpal Wabbit's dsjson."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Raw

from driftarm.offline.apprentice import Modes
from driftarm.offline.dsjson import from_dsjson
from driftarm.offline.dsjson_slots import page_from_dsjson
from driftarm.offline.files import numbered_lines
from driftarm.runtime.errors import CommandError
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import from_json
from driftarm_policies.offers.logged import LoggedDecision

LINES_TO_SNIFF = 20
_DSJSON_FIELDS = {"c", "_label_cost"}
_UNREADABLE = "unreadable"


def is_json_lines(path: Path) -> bool:
    """A Decision Service log can start with a checkpoint, or with the end of a cut line."""
    lines = [line for _, line in islice(numbered_lines(path), LINES_TO_SNIFF)]
    return not lines or lines[0].startswith((b"{", b"[{")) or any(map(_fields, lines))


class Events:
    """One pass over a log's lines.

    Like Vowpal Wabbit, it skips the lines of dsjson that it cannot use. Our own format has no such lines,
    so there only a last line that was cut short is skipped.
    """

    def __init__(self, path: Path, *, apprentice: bool = False) -> None:
        self._path, self._apprentice = path, apprentice
        self.is_dsjson = next(
            (
                not _DSJSON_FIELDS.isdisjoint(fields)
                for _, line in numbered_lines(path)
                if (fields := _fields(line)) & {*_DSJSON_FIELDS, "action", "reward"}
            ),
            True,
        )
        self._skipped, self._first = Counter[str](), dict[str, str]()
        self._modes = Modes(line for _, line in numbered_lines(path) if self.is_dsjson)
        self._apprenticed = 0  # the lines that were found to be in that mode

    def __iter__(self) -> Iterator[tuple[int, LoggedDecision]]:
        read = 0
        for number, line in numbered_lines(self._path):
            try:
                outcome = self._read(line)
            except InvalidInput as error:
                if not self.is_dsjson and (line.endswith(b"\n") or _fields(line)):
                    raise CommandError(f"{self._path}, line {number}: {error}") from None
                self._skip(_UNREADABLE, f"line {number}: {error}")
                continue
            if isinstance(outcome, str):
                self._skip(outcome, f"line {number}.")
            else:
                read += 1
                yield from ((number, logged) for logged in outcome)
        if self._skipped[_UNREADABLE] > read or not read:
            amount = f"only {read:,} decisions" if read else "no decisions"
            raise CommandError(" ".join([f"{self._path} has {amount} that can be read.", *self.notes()]))

    def notes(self) -> Iterable[str]:
        for kind, count in self._skipped.items():
            lines = "1 line" if count == 1 else f"{count:,} lines"
            yield f"Skipped {lines} ({kind}). The first is {self._first[kind]}"
        if self._apprenticed:
            yield (
                f"Lines in apprentice mode: {self._apprenticed:,}. In those the baseline was shown, and its "
                "cost is `_original_label_cost`."
            )

    @property
    def skipped(self) -> int:
        return self._skipped.total()

    def _read(self, line: bytes) -> list[LoggedDecision] | str:
        """The decision, or one for each slot, or else what kind of line this is."""
        if self.is_dsjson and line.lstrip().startswith(b"["):
            return "checkpoint"
        fields = from_json(line, dict[str, Raw])
        if bytes(fields.get("_skipLearn", b"")) == b"true":
            return "marked `_skipLearn`"
        if "RewardValue" in fields and "c" not in fields:
            return "reward with no decision"
        if "_label_ca" in fields:
            return "continuous actions, which are not supported"
        if "_outcomes" in fields:
            if "_label_cost" in fields and b'"_label_cost"' not in bytes(fields["_outcomes"]):
                return "slates, which are not supported: their slots share one reward"
            return page_from_dsjson(line, apprentice=self._is_apprentice(line))
        if not _DSJSON_FIELDS.isdisjoint(fields) or (self.is_dsjson and "action" not in fields):
            return [from_dsjson(line, apprentice=self._is_apprentice(line))]
        return [from_json(line, LoggedDecision)]

    def _is_apprentice(self, line: bytes) -> bool:
        found = not self._apprentice and self._modes.is_apprentice(line)
        self._apprenticed += found
        return self._apprentice or found

    def _skip(self, kind: str, where: str) -> None:
        self._skipped[kind] += 1
        self._first.setdefault(kind, where)


def _fields(line: bytes) -> set[str]:
    """Empty unless the line is a JSON object."""
    with suppress(ValueError, RecursionError):
        return set(msgspec.json.decode(line, type=dict[str, Raw]))
    return set()
