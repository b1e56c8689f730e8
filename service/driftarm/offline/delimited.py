"""The rows of a CSV file as text. One call reads them, with options that the user states."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from driftarm.offline.dates import DateOrder
from driftarm.offline.files import MAX_LINE_BYTES, text_lines
from driftarm.runtime.errors import CommandError

if TYPE_CHECKING:
    from _csv import Reader

Numbered = tuple[int, list[str]]

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 20
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|totale|totaal|summe|gesamt|合計|合计) ?(:.*)?", re.IGNORECASE)
_QUOTES = "If cells are not quoted with \", pass --quote with their mark, or --quote '' for none."

csv.field_size_limit(MAX_LINE_BYTES)  # the default is too short for a long embedding


class Dialect(NamedTuple):
    """What a user has said about how a file is written."""

    encoding: str = "utf-8"
    quote: str = '"'
    decimal_comma: bool | None = None
    date_order: DateOrder | None = None


class DelimitedFile:
    """The header is the line that names the column `key`, and the separator is the one that it uses."""

    def __init__(self, path: Path, key: str, key_option: str, dialect: Dialect) -> None:
        if len(dialect.quote) > 1 or dialect.quote in {*SEPARATORS, *" \r\n"}:
            raise CommandError(f'--quote takes one mark, such as "\'", and not {dialect.quote!r}.')
        self._path, self._dialect = path, dialect
        self.notes: dict[str, str] = {}  # the first of each kind, once the file has been read
        top = list(islice(text_lines(path, dialect.encoding), MAX_TITLE_LINES + 1))
        rows = [
            (skip, separator, [*map(str.strip, next(self._reader(top[skip:], separator, strict=False)))])
            for skip in range(len(top))
            for separator in SEPARATORS
        ]
        # A title may have the column's name too, but it has fewer cells, or only one that is filled.
        rows.sort(key=lambda row: (sum(map(bool, row[2])) > 1, len(row[2])), reverse=True)
        for self._skip, self._separator, self._header in rows:
            if plain(key) in map(plain, self._header):
                break
        else:
            names = ", ".join(filter(None, rows[0][2])) if rows else "none"
            raise CommandError(
                f"{path} has no column {key!r}. Its columns: {names}. Name one with {key_option}."
            )
        self.names = _distinct_names(self._header)

    def __iter__(self) -> Iterator[Numbered]:
        """Each row's first line and its cells, but for a spreadsheet's totals at the end."""
        totals: list[Numbered] = []
        values: set[str] = set()  # words for a total that rows of data start with too
        for count, (line, cells) in enumerate(self._filled_rows()):
            if count and _TOTAL.fullmatch(first := _first(cells)) and first not in values:
                totals.append((line, cells))
                continue
            if totals or not count:
                values.update(_first(row) for _, row in [*totals, (line, cells)])
                yield from (self._even(*row) for row in totals)
                totals.clear()
            yield self._even(line, cells)
        for line, cells in totals[:1]:
            self.notes["totals"] = (
                f"Line {line}, {_first(cells)!r}, and any after it were left out as totals. "
                "If it is data, move it above another row."
            )

    def _reader(self, lines: Iterable[str], separator: str, *, strict: bool) -> "Reader":
        quote = self._dialect.quote or None
        return csv.reader(
            lines,
            delimiter=separator,
            quotechar=quote,
            quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )

    def _filled_rows(self) -> Iterator[Numbered]:
        """Files that were joined end to end repeat the header, which is passed over."""
        lines = islice(text_lines(self._path, self._dialect.encoding), self._skip, None)
        reader, line = self._reader(lines, self._separator, strict=True), self._skip + 1
        try:
            for row in reader:
                after, cells = self._skip + reader.line_num + 1, [*map(str.strip, row)]
                if any(cells) and cells != self._header:
                    if after > line + 1:
                        self._doubt_quotes(line, after - 1, row)
                    yield line, cells
                line = after
        except csv.Error as error:
            raise CommandError(
                f"{self._path}, line {line}: A quote opens a cell, and does not close it ({error}). {_QUOTES}"
            ) from None

    def _doubt_quotes(self, first: int, last: int, row: list[str]) -> None:
        """Two stray quotes in one column make valid CSV, in which a cell holds the rows between them."""
        if any(cell.count(self._separator) == (last - first) * (len(row) - 1) for cell in row):
            note = f"Lines {first} to {last} were read as one row, since a quoted cell spans them. {_QUOTES}"
            self.notes.setdefault("quotes", note)

    def _even(self, line: int, cells: list[str]) -> Numbered:
        """Only cells that are empty, or that the header leaves empty, may be extra or missing."""
        width = len(self._header)
        if any(cells[width:]) or any(self._header[len(cells) :]):
            raise CommandError(
                f"{self._path}, line {line}: The header has {width} cells, and this row has {len(cells)}. "
                + (
                    f"A cell that holds {self._separator!r} needs quotes. {_QUOTES}"
                    if len(cells) > width
                    else "Complete the row, or delete it."
                )
            )
        return line, cells if len(cells) == width else (cells + [""] * width)[:width]


def plain(text: str) -> str:
    """`text` without the differences of case, width and spacing that typing brings."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", text)).strip().casefold()


def _first(cells: list[str]) -> str:
    return next(filter(None, cells))


def _distinct_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header):
        name = stem = cell or f"column{place:0{len(str(len(header) - 1))}}"
        repeats = 0
        while name in names:
            name = f"{stem}_{(repeats := repeats + 1)}"
        names[name] = None
    return list(names)
