"""A table is stored as a short list of segments, each holding the rows that changed in one span of time.

A dump adds one segment. Once several small ones have gathered they are merged, as in the tiered compaction of
a log-structured merge tree. Merging stops at a size, so that no dump has to rewrite a large table. Instead,
once the segments hold over twice the rows in use, each dump drops the oldest and carries its live rows
forward, as a log-structured file system does. So a dump costs about what changed.
"""

from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftarm_policies.arrays import Indices
from driftarm_policies.state import Stored, Table
from driftarm_policies.storage.codec import DTYPES, finite_encoder, kind_of, load_array

LEAST_MERGED = 7  # segments. With fewer, a row is written more often; with more, the manifest is longer.
SEGMENT_BYTES = 2**18  # less than one swap of a busy bandit changes, so those are not merged


class ClockSpan(NamedTuple):
    clock: int  # the table's, when the segment was written
    rows: int


class Segment(Stored):
    rows: Indices
    columns: dict[str, NDArray[Any]]


class Layout(Stored):
    """All that is stored of a table, but for its rows."""

    identity: str
    length: int
    columns: dict[str, tuple[str, list[int]]]  # the kind of each, and the shape of one row
    spans: list[ClockSpan]  # of its segments, oldest first

    @classmethod
    def of(cls, table: Table, spans: list[ClockSpan]) -> Self:
        columns = {name: (kind_of(column), list(column.shape[1:])) for name, column in table.columns.items()}
        return cls(table.identity, len(table), columns, spans)

    def empty_table(self) -> Table:
        columns = self.columns.items()
        table = Table(**{name: np.zeros((self.length, *row), DTYPES[kind]) for name, (kind, row) in columns})
        table.identity = self.identity
        return table


def dump_table(table: Table, stored: Layout | None) -> tuple[Layout, dict[int, bytes]]:
    """The table's new layout, and its new segments by their clocks. Rows that have to move are touched."""
    spans = list(stored.spans) if stored else []
    if table.clock == _clock(spans):
        return Layout.of(table, spans), {}
    most = max(SEGMENT_BYTES // max(sum(column[:1].nbytes for column in table.columns.values()), 1), 1)
    rows = _touched_since(table, spans)
    before = len(spans)
    del spans[before - _count_to_merge(spans, len(rows), most) :]
    _drop_oldest(table, spans, most_dropped=2 + 2 * len(rows) // most, most_rows=most)
    if len(spans) < before:
        rows = _touched_since(table, spans)

    segments = {}
    for start in range(0, max(len(rows), 1), most):
        some = rows[start : start + most]
        if len(rows) > most:
            table.touch(some)  # each segment needs a clock of its own
        spans.append(ClockSpan(table.clock, len(some)))
        columns = {name: column.take(some, axis=0) for name, column in table.columns.items()}
        segments[table.clock] = finite_encoder.encode(Segment(some, columns))
    return Layout.of(table, spans), segments


def _count_to_merge(spans: list[ClockSpan], rows: int, most_rows: int) -> int:
    """How many of the last segments are merged with a new one of this many rows.

    One that is larger than all that follow it is left alone, so the sizes grow geometrically.
    """
    count = 0
    while count < len(spans) and spans[-1 - count].rows <= min(rows, most_rows - rows):
        count, rows = count + 1, rows + spans[-1 - count].rows
    return count if count >= LEAST_MERGED else 0


def _touched_since(table: Table, spans: list[ClockSpan]) -> Indices:
    return np.flatnonzero(table.touched > _clock(spans))


def _drop_oldest(table: Table, spans: list[ClockSpan], *, most_dropped: int, most_rows: int) -> None:
    stored_rows = sum(span.rows for span in spans)
    if stored_rows > most_rows and stored_rows > 2 * np.count_nonzero(table.touched):
        table.touch(np.flatnonzero((table.touched > 0) & (table.touched <= _clock(spans[:most_dropped]))))
        del spans[:most_dropped]


def load_segment(data: bytes, layout: Layout) -> Segment:
    segment = _decoder.decode(data)
    shapes = {name: (len(segment.rows), *row) for name, (_, row) in layout.columns.items()}
    fits = shapes == {name: column.shape for name, column in segment.columns.items()}
    if not fits or ((segment.rows < 0) | (segment.rows >= layout.length)).any():
        raise msgspec.ValidationError("A segment does not fit its table")
    return segment


def apply_segments(table: Table, layout: Layout, segments: dict[int, Segment]) -> None:
    """Bring `table` up to `layout`. `segments` has those that it lacks, by their clocks."""
    table.grow(layout.length)
    for clock, segment in sorted(segments.items()):
        for name, column in segment.columns.items():
            table[name][segment.rows] = column
        table.touched[segment.rows] = clock
    table.clock = _clock(layout.spans)


def _clock(spans: list[ClockSpan]) -> int:
    return spans[-1].clock if spans else 0


_decoder = msgspec.msgpack.Decoder(Segment, dec_hook=load_array)
