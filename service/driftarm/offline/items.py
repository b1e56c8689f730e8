"""Reading a file of things to store: CSV, JSON Lines or Parquet, with one action or budget in each row."""

import glob
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import duckdb
import msgspec

from driftarm.offline.delimited import Dialect, plain
from driftarm.offline.files import database, numbered_lines
from driftarm.offline.tables import RowFile, TableFile
from driftarm.offline.times import Times
from driftarm.runtime.errors import CommandError
from driftarm_policies.api.budgets import Budget
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import Action, from_json

Item = TypeVar("Item", bound=Action | Budget)
Row = dict[str, Any]

TIMES = ("starts", "ends")
NUMBERS = ("payoff", "spend", "cap_count", "cap_seconds", "amount")


class Layout(NamedTuple):
    """What a user has said about a file."""

    id_column: str = "id"
    drop: Sequence[str] = ()
    text: Sequence[str] = ()
    dialect: Dialect = Dialect()
    timezone: str = "UTC"
    keep_first: bool = False


class ItemFile(RowFile, ABC, Generic[Item]):
    noun: ClassVar[str]

    def __init__(self, path: Path, layout: Layout, *, fields: Sequence[str], text: Sequence[str]) -> None:
        """`fields` are the columns, beside the id, that have a meaning. Those in `text` are not numbers."""
        super().__init__(path)
        self._layout, self._dropped = layout, {*map(plain, layout.drop)}
        self._fields = {plain(name): name for name in fields} | {plain(layout.id_column): "id"}
        self._text = [name for name in fields if name in text]
        try:
            self._zone = ZoneInfo(layout.timezone)
        except (LookupError, ValueError, OSError):
            raise CommandError(f"--timezone {layout.timezone!r} is not a name like Europe/Paris.") from None
        if not (self._is_parquet or next(numbered_lines(path), (0, b"{"))[1].startswith(b"{")):
            self._table = TableFile(
                path,
                layout.dialect,
                key=layout.id_column,
                key_option="--id",
                text=layout.text,
                optional_text=self._text,
                amounts=[name for name in fields if name in NUMBERS],
            )
        elif layout.text or layout.dialect._replace(date_order=None) != Dialect():
            raise CommandError(f"{path} is not a CSV file, so the options for reading one do not apply.")

    def check(self) -> int:
        """Read the whole file, and return how many rows it has."""
        if not (count := sum(1 for _ in self)):
            raise CommandError(f"{self._path} has no {self.noun}.")
        return count

    def doubts(self) -> Iterator[str]:
        """Once the file is checked, notes on what may not mean what its writer thought."""
        if self._table:
            yield from self._table.notes
        if self._times.midnight:
            yield (
                f"An `ends` such as {self._times.midnight!r} is the start of that day. "
                "To include the day, write the date with no time."
            )

    def __iter__(self) -> Iterator[Item]:
        seen, size = set[str](), 0
        for number, fields, others in self._split_rows():
            with self.errors_at_line(number):
                if "id" not in fields:
                    raise InvalidInput(
                        f"It has no {self._layout.id_column!r}. "
                        "If another column has the ids, name it with --id."
                    )
                if self._layout.keep_first and isinstance(fields["id"], str) and fields["id"] in seen:
                    continue
                item = self._item(fields | self._read_numbers(fields), others)
                if item.id in seen:
                    raise InvalidInput(
                        f"The id {item.id!r} is on an earlier row too. To load only each id's first row, "
                        "pass --keep-first. To load every row, name a column of distinct ids with --id."
                    )
                seen.add(item.id)
                self._check_room(len(seen), size := size + self._size(item))
            yield item

    @abstractmethod
    def _item(self, fields: Row, others: Row) -> Item:
        """`others` are the row's cells in the columns that have no meaning of their own."""

    @abstractmethod
    def _check_room(self, count: int, size: int) -> None:
        """Refuse more than a bandit can hold."""

    def _size(self, item: Item) -> int:
        return 0

    def _read_numbers(self, fields: Row) -> dict[str, float]:
        """JSON Lines and Parquet may hold an amount as text."""
        numbers = {}
        for name in NUMBERS:
            if isinstance(cell := fields.get(name), str):
                with suppress(ValueError):
                    numbers[name] = float(cell)
                if not math.isfinite(numbers.get(name, math.nan)):
                    raise InvalidInput(f"`{name}` is {cell!r}, which is not a plain number.")
        return numbers

    def _read_times(self, fields: Row, zone: ZoneInfo) -> dict[str, datetime]:
        return {
            name: self._times.read(name, fields[name], zone, is_end=name == "ends")
            for name in TIMES
            if name in fields
        }

    @cached_property
    def _times(self) -> Times:
        return Times(dict.fromkeys(self._time_texts()), self._layout.dialect.date_order)

    def _time_texts(self) -> Iterator[str]:
        for _, fields, _ in self._split_rows():
            yield from (fields[name] for name in TIMES if isinstance(fields.get(name), str))

    def _split_rows(self) -> Iterator[tuple[int, Row, Row]]:
        for number, row in self._rows():
            with self.errors_at_line(number):
                cells = from_json(row, Row) if isinstance(row, bytes) else row
            fields, others = Row(), Row()
            for name, value in cells.items():
                if value is None or (key := plain(name)) in self._dropped:
                    continue
                if (field := self._fields.get(key)) is None or field in fields:
                    others[name] = value
                elif value != "":
                    is_text = field == "id" or field in self._text
                    fields[field] = str(value) if is_text and type(value) is int else value
            yield number, fields, others

    def _rows(self) -> Iterator[tuple[int, Row | bytes]]:
        if self._table:
            return self._csv_rows(self._table)
        return self._parquet_rows() if self._is_parquet else numbered_lines(self._path)

    def _csv_rows(self, table: TableFile) -> Iterator[tuple[int, Row]]:
        text = [self._layout.id_column, *self._layout.text, *filter(table.has, self._text)]
        dropped, exact = {*map(table.column, self._layout.drop)}, {*map(table.column, text)}
        columns = [column for column in table.columns if column not in dropped]
        if not columns:
            return
        for number, *cells in table.rows(columns, exact=exact):
            pairs = zip(columns, cells, strict=True)
            yield number, {name: cell if name in exact else parsed(cell) for name, cell in pairs}

    def _parquet_rows(self) -> Iterator[tuple[int, bytes]]:
        try:
            with database() as connection:
                query = "SELECT to_json(t) FROM read_parquet(?, hive_partitioning=false) t"
                rows, number = connection.execute(query, [glob.escape(str(self._path))]), 0
                while row := rows.fetchone():
                    yield (number := number + 1), row[0].encode()
        except duckdb.Error as error:
            raise CommandError(f"{self._path} is not a Parquet file. {error}") from None


def parsed(cell: Any) -> Any:
    """A cell may hold a list, such as an embedding, or an object, written as JSON."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell)
    return cell
