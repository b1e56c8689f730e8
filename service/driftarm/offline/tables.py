"""A CSV file as a table of numbers and text. It is streamed once for its types, and again for its values."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from driftarm.offline.columns import MISSING, Column, as_written
from driftarm.offline.delimited import DelimitedFile, Dialect, plain
from driftarm.runtime.errors import CommandError
from driftarm_policies.api.errors import InvalidInput

Cell = float | str | None

_ROWS_AT_ONCE = 500


class TableFile:
    """A CSV file, gzipped or not, that has the column `key`, which a user names with `key_option`.

    Dates are read as seconds. Rows and columns with no values are passed over. `key` and the columns in
    `text` are text, even if they look like numbers. So are any in `optional_text`, and any in `amounts` must
    be numbers, but the file need not have these.
    """

    def __init__(
        self,
        path: Path,
        dialect: Dialect = Dialect(),  # noqa: B008 (it is a tuple)
        *,
        key: str,
        key_option: str = "--label",
        text: Sequence[str] = (),
        optional_text: Sequence[str] = (),
        amounts: Sequence[str] = (),
    ) -> None:
        self._path, self._file = path, DelimitedFile(path, key, key_option, dialect)
        texts = {*map(self.column, (key, *text)), *map(self._find, optional_text)}
        numbers = {*map(self._find, amounts)}
        self._columns = {
            name: Column(name, dialect, is_text=name in texts, is_amount=name in numbers)
            for name in self._file.names
        }
        self.count, rows = 0, (cells for _, cells in self._file)
        while chunk := list(islice(rows, _ROWS_AT_ONCE)):
            self.count += len(chunk)
            for column, cells in zip(self._columns.values(), zip(*chunk, strict=True), strict=True):
                column.see(cells)
        self.columns = [name for name, column in self._columns.items() if column.filled]
        self.notes = list(self._file.notes.values())  # on rows that were left out, or run together

    def has(self, name: str) -> bool:
        return self._find(name) is not None

    def column(self, name: str) -> str:
        """The column that a user means by `name`, whatever its letter case and spacing."""
        if found := self._find(name):
            return found
        names = ", ".join(self._file.names)
        raise CommandError(f"{self._path} has no column {name!r}. Its columns: {names}.")

    def rows(self, columns: Sequence[str], *, exact: Collection[str] = ()) -> Iterator[tuple[Any, ...]]:
        """Each row's line, and then the cells of `columns`. Those in `exact` are text as it is written."""
        readers = [
            (self._file.names.index(name), as_written if name in exact else self._columns[name].reader())
            for name in columns
        ]
        for line, cells in self._file:
            try:
                row = [None if cells[place] in MISSING else read(cells[place]) for place, read in readers]
            except InvalidInput as error:
                raise CommandError(f"{self._path}, line {line}: {error}") from None
            if row.count(None) < len(row):
                yield line, *row

    def doubts(self, columns: Sequence[str]) -> list[str]:
        """The `notes`, and others on those of `columns` that perhaps should not have been categories."""
        return [*self.notes, *filter(None, (self._columns[name].doubt() for name in columns))]

    def _find(self, name: str) -> str | None:
        names = self._file.names
        return name if name in names else next((each for each in names if plain(each) == plain(name)), None)


class RowFile:
    """A file of rows: Parquet, JSON Lines, or CSV, for which a subclass opens `_table`."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_parquet = path, path.suffix.lower() == ".parquet"
        self._table: TableFile | None = None

    @contextmanager
    def errors_at_line(self, number: int) -> Iterator[None]:
        """Name the line in any refusal."""
        try:
            yield
        except InvalidInput as error:
            unit = "row" if self._is_parquet else "line"
            raise CommandError(f"{self._path}, {unit} {number}: {error}") from None
