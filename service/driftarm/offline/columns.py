"""Whether a CSV file's column holds numbers, dates or text, which all of its cells decide together."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC

from driftarm.offline.dates import Orders, readings
from driftarm.offline.delimited import Dialect, plain
from driftarm.offline.numerals import looks_like_number, read_number, remedy
from driftarm_policies.api.errors import InvalidInput

MISSING = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"])
MAX_SPELLINGS = 5_000  # remembered for one column
_CODE = re.compile(r"0\d+|\d{16,}")  # as a number it would lose its zeros, or its last digits


class Column:
    """It sees every cell before it reads any. With `is_text` or `is_amount`, its type is given."""

    def __init__(self, name: str, dialect: Dialect, *, is_text: bool, is_amount: bool) -> None:
        self._name, self._comma = name, dialect.decimal_comma
        self._is_text, self._is_amount = is_text, is_amount
        self.filled = self._numbers = self._near_numbers = self._dates = 0
        self._has_codes, self._currency = False, ""
        self._orders, self._distinct = Orders(dialect.date_order), set[str]()

    def see(self, cells: Iterable[str]) -> None:
        for cell, count in Counter(cells).items():
            if cell in MISSING:
                continue
            self.filled += count
            if self._is_text:
                continue
            if number := read_number(cell, self._comma):
                self._numbers += count
                self._currency = self._currency or number[1] or ""
                self._has_codes = self._has_codes or bool(_CODE.fullmatch(cell))
            elif found := readings(cell):
                self._dates += count
                self._orders.see(cell, found)
            elif looks_like_number(cell):
                self._near_numbers += count
            elif len(self._distinct) < MAX_SPELLINGS:
                self._distinct.add(cell)

    def reader(self) -> Callable[[str], float | str]:
        """What reads each cell that is not missing."""
        if self._is_numbers:
            return self._number
        if self._dates == self.filled:
            return self._seconds
        return _Spellings().__getitem__

    def doubt(self) -> str | None:
        if self._is_numbers or self._dates == self.filled:
            return None
        if self._dates > self.filled / 2:
            odd = f", such as {min(self._distinct)!r}" if self._distinct else ""
            return f"The column {self._name!r} was read as categories, since some cells are not dates{odd}."
        if len(self._distinct) > min(max(self.filled / 2, 20), MAX_SPELLINGS - 1):
            return (
                f"The column {self._name!r} was read as categories, and teaches little, since its values "
                "seldom repeat. If they are dates, write them as 2024-01-31 14:30:00."
            )
        return None

    @property
    def _is_numbers(self) -> bool:
        """An odd cell among numbers is refused, since as categories they would quietly teach far less."""
        is_mostly = self._numbers + self._near_numbers > self.filled / 2
        return self._is_amount or (is_mostly and not self._has_codes)

    def _number(self, cell: str) -> float:
        if (number := read_number(cell, self._comma)) is None:
            raise self._refusal(f"is {cell!r}, which is not a plain number. {remedy(cell, self._comma)}")
        if number[1] not in (None, self._currency):
            raise self._refusal(f"is {cell!r}, but an earlier row is in {self._currency}. Use one currency.")
        return number[0]

    def _seconds(self, cell: str) -> float:
        try:
            moment = self._orders.choose(self._name, cell, readings(cell))
        except InvalidInput as error:
            raise InvalidInput(f"{error} {self._as_text}") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _refusal(self, cause: str) -> InvalidInput:
        return InvalidInput(f"`{self._name}` {cause}" + ("" if self._is_amount else f" {self._as_text}"))

    @property
    def _as_text(self) -> str:
        return f"To read the column as text, pass --text {self._name!r}."


def as_written(cell: str) -> str:
    return unicodedata.normalize("NFC", cell)


class _Spellings(dict[str, str]):
    """Text that differs only in case or spacing takes its column's first spelling."""

    def __init__(self) -> None:
        super().__init__({"true": "true", "false": "false"})  # as JSON's booleans are read

    def __missing__(self, text: str) -> str:
        if len(self) >= MAX_SPELLINGS:
            return as_written(text)
        self[text] = self.setdefault(plain(text), as_written(text))
        return self[text]
