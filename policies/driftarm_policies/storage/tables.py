"""A table is stored as a short list of segments, each holding the rows that changed in one span of time.

A dump adds one segment, and merges it with those before it that are not much larger, as a log-structured
merge tree does. So a dump costs about what changed, the segments stay few, and together they hold less than
twice the table.
"""

from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftarm_policies.arrays import Indices
from driftarm_policies.state import Stored, Table
from driftarm_policies.storage.codec import DTYPES, finite_encoder, kind_of, load_array

MERGE_RATIO = 2  # a segment is kept apart only if it has more than this times the rows of the next


class Span(NamedTuple):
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
    spans: list[Span]  # of its segments, oldest first

    @classmethod
    def of(cls, table: Table, spans: list[Span]) -> Self:
        columns = {name: (kind_of(column), list(column.shape[1:])) for name, column in table.columns.items()}
        return cls(table.identity, len(table), columns, spans)

    def empty_table(self) -> Table:
        columns = self.columns.items()
        table = Table(**{name: np.zeros((self.length, *row), DTYPES[kind]) for name, (kind, row) in columns})
        table.identity = self.identity
        return table


def dump_table(table: Table, stored: Layout | None) -> tuple[Layout, bytes | None]:
    """The table's new layout, and its last segment unless that is stored already."""
    spans = list(stored.spans) if stored and stored.identity == table.identity else []
    if table.clock == _clock(spans):
        return Layout.of(table, spans), None
    rows = np.flatnonzero(table.touched > _clock(spans))
    most, kept = len(rows), len(spans)
    while spans and spans[-1].rows <= MERGE_RATIO * most:
        most += spans.pop().rows
    if len(spans) < kept:
        rows = np.flatnonzero(table.touched > _clock(spans))
    segment = Segment(rows, {name: column[rows] for name, column in table.columns.items()})
    return Layout.of(table, [*spans, Span(table.clock, len(rows))]), finite_encoder.encode(segment)


def load_segment(data: bytes, layout: Layout) -> Segment:
    segment = _decoder.decode(data)
    shapes = {name: (len(segment.rows), *row) for name, (_, row) in layout.columns.items()}
    fits = shapes == {name: column.shape for name, column in segment.columns.items()}
    if not fits or ((segment.rows < 0) | (segment.rows >= layout.length)).any():
        raise msgspec.ValidationError("A segment does not fit its table")
    return segment


def apply_segments(table: Table, layout: Layout, segments: dict[int, Segment]) -> None:
    """Bring `table` up to `layout`. `segments` has those that it lacks, by their place in the layout."""
    table.grow(layout.length)
    for place, segment in sorted(segments.items()):
        for name, column in segment.columns.items():
            table[name][segment.rows] = column
        table.touched[segment.rows] = layout.spans[place].clock
    table.clock = _clock(layout.spans)


def _clock(spans: list[Span]) -> int:
    return spans[-1].clock if spans else 0


_decoder = msgspec.msgpack.Decoder(Segment, dec_hook=load_array)
