"""Reading a log, a line at a time: our export, Vowpal Wabbit's dsjson, or a flat CSV file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from driftarm.offline import parquet
from driftarm.offline.delimited import Dialect, plain
from driftarm.offline.events import Events, is_json_lines
from driftarm.offline.files import numbered_lines
from driftarm.offline.tables import RowFile, TableFile
from driftarm.runtime.errors import CommandError
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_ACTIONS, MAX_NUMBER
from driftarm_policies.api.messages import Action, Slot, from_json, from_python
from driftarm_policies.offers.logged import LoggedDecision

Numbered = Iterator[tuple[int, LoggedDecision]]


class LogColumns(NamedTuple):
    """How to read a CSV file. Its other columns are the context."""

    action: str = "action"
    reward: str = "reward"
    propensity: str = "propensity"
    drop: Sequence[str] = ()
    text: Sequence[str] = ()
    dialect: Dialect = Dialect()
    baseline: str | None = None
    unit: str | None = None
    position: str | None = None

    @property
    def extras(self) -> dict[str, str]:
        """The column of each of these fields that has one."""
        named = {"baseline": self.baseline, "unit": self.unit, "position": self.position}
        return {field: column for field, column in named.items() if column is not None}


class LogFile(RowFile):
    """A log that can be iterated many times. Each decision comes with a number for `errors_at_line`."""

    def __init__(
        self, path: Path, columns: LogColumns, *, needs_propensity: bool = True, apprentice: bool = False
    ) -> None:
        super().__init__(path)
        self._columns, self._needs_propensity, self._apprentice = columns, needs_propensity, apprentice
        self.events: Events | None = None  # the latest pass over JSON Lines, which knows what it skipped
        if not (self._is_parquet or is_json_lines(path)):
            self._table = TableFile(
                path,
                columns.dialect,
                key=columns.action,
                key_option="--action",
                text=[*columns.text, *columns.extras.values()],
                amounts=[columns.reward, columns.propensity],
            )
            self._table.column(columns.reward)
            # A history may have no propensities, but a column that the user has named must be there.
            if needs_propensity or columns.propensity != LogColumns().propensity:
                self._table.column(columns.propensity)
        elif columns != LogColumns():
            raise CommandError(f"{path} is not a CSV file, so the options for columns do not apply.")
        if apprentice and (self._table or self._is_parquet or not Events(path).is_dsjson):
            raise CommandError(f"{path} is not dsjson, so --apprentice does not apply.")

    def __iter__(self) -> Numbered:
        if self._table:
            return self._rows(self._table)
        if self._is_parquet:
            return self._parquet_rows()
        self.events = Events(self._path, apprentice=self._apprentice)
        return iter(self.events)

    def count(self) -> int:
        """About how many decisions there are."""
        count = self._table.count if self._table else sum(1 for _ in self._lines())
        if not count:
            raise CommandError(f"{self._path} has no decisions.")
        return count

    def doubts(self) -> list[str]:
        """Warnings about parts of a CSV file that may have been misread."""
        if not self._table:
            return []
        (action, *_), features = self._split(self._table)
        notes, spellings = self._table.doubts(features), dict[str, str]()
        if not self._table.has(self._columns.propensity):
            notes.append(
                f"There is no column {self._columns.propensity!r}, so the decisions have no probabilities. "
                "If another column has them, name it with --propensity, or it is taken for a feature."
            )
        for name in (each.id for each in self._actions(self._table, action)):
            if (other := spellings.setdefault(plain(name), name)) != name:
                notes.append(
                    f"{other!r} and {name!r} are taken as two actions. If they are one, mend the file."
                )
        return notes

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        return (
            enumerate(parquet.read_lines(self._path), 1) if self._is_parquet else numbered_lines(self._path)
        )

    def _parquet_rows(self) -> Numbered:
        for number, line in self._lines():
            with self.errors_at_line(number):
                logged = from_json(line, LoggedDecision)
            yield number, logged

    def _rows(self, table: TableFile) -> Numbered:
        """Every row is taken to have offered every action that the file names."""
        named, features = self._split(table)
        offered = self._actions(table, named[0])
        extras = {field: table.column(name) for field, name in self._columns.extras.items()}
        exact = [named[0], *extras.values(), *map(table.column, self._columns.text)]
        for number, action, reward, *cells in table.rows([*named, *features, *extras.values()], exact=exact):
            given = {field: cells.pop() for field in reversed(extras)}
            propensity, probability = cells.pop(0) if len(named) == 3 else None, None
            with self.errors_at_line(number):
                if action is None:
                    raise InvalidInput(f"The column {named[0]!r} is empty.")
                if propensity is not None or self._needs_propensity:
                    probability = _within(propensity, named[2], 1e-300, 1, "above 0 and at most 1")
                logged = LoggedDecision(
                    context=dict(zip(features, cells, strict=True)),
                    actions=offered,
                    action=action,
                    reward=_within(reward, named[1], -MAX_NUMBER, MAX_NUMBER, "a number"),
                    probability=probability,
                    baseline=given.get("baseline"),
                    unit=given.get("unit"),
                )
                if "position" in given:
                    _put_in_slot(logged, given["position"], extras["position"])
            yield number, logged

    def _split(self, table: TableFile) -> tuple[list[str], list[str]]:
        """The columns of the action, the reward and any propensity; and those of the context."""
        named = [table.column(name) for name in self._columns[:3] if table.has(name)]
        left_out = {*named, *map(table.column, [*self._columns.drop, *self._columns.extras.values()])}
        return named, [column for column in table.columns if column not in left_out]

    def _actions(self, table: TableFile, column: str) -> list[Action]:
        """Those that were taken, and then any that were only ever the baseline."""
        actions: dict[str, Action] = {}
        for source in [column, *([table.column(self._columns.baseline)] if self._columns.baseline else [])]:
            for number, name in table.rows([source], exact=[source]):
                if name not in actions:
                    with self.errors_at_line(number):
                        if len(actions) == MAX_ACTIONS:
                            raise InvalidInput(
                                f"The column {source!r} names more than {MAX_ACTIONS} actions."
                            )
                        actions[name] = from_python({"id": name}, Action)
        return list(actions.values())


def _within(cell: float | None, column: str, low: float, high: float, wanted: str) -> float:
    if cell is None or not low <= cell <= high:
        shown = "empty" if cell is None else f"{cell:g}"
        raise InvalidInput(f"The column {column!r} must be {wanted}, and is {shown}.")
    return cell


def _put_in_slot(logged: LoggedDecision, position: str | None, column: str) -> None:
    """A row does not say what else its page showed, so it is a page of one slot, named by its position."""
    if position is None:
        raise InvalidInput(f"The column {column!r} is empty.")
    logged.slots, logged.slot = [from_python({"id": position}, Slot)], position
    if isinstance(logged.baseline, str):
        logged.baseline = [logged.baseline]
