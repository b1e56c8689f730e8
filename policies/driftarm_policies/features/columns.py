"""The columns of a design matrix: one for each product of an action term and a context term."""

import numpy as np
from msgspec import Struct, field

from driftarm_policies.arrays import Array, Indices, no_indices
from driftarm_policies.compiled import compiled
from driftarm_policies.features.slots import Slots
from driftarm_policies.features.vocabulary import UNKNOWN, Encoded, Vocabulary


class Design(Struct, gc=False):
    """One row for each action, over only the columns that some action uses."""

    columns: Indices  # (n,)
    values: Array  # (actions, n)
    novelty: Array  # (actions,): the squared length of the terms that have no column yet
    born: Indices  # for every column there is, the round in which it got its meaning


class Columns(Struct):
    slots: Slots
    # The column of (action slot, context slot). The last row and column stand for `UNKNOWN`.
    pairs: Indices = field(default_factory=lambda: np.full((1, 1), UNKNOWN))
    coordinates: Indices = field(default_factory=no_indices)  # a vector's: a constant, then each number

    def __len__(self) -> int:
        return len(self.slots)

    def products(self, actions: list[Encoded], context: Encoded, now: int) -> Design:
        action_slots, action_values, ends = [], [], []
        for slots, values in actions:
            action_slots += slots
            action_values += values
            ends.append(len(action_slots))
        left = np.array(action_slots), np.array(action_values), np.array(ends)
        return self._design(*_products(self.pairs, len(self), *left, *map(np.array, context)), now)

    def table(self, action_slots: list[int], values: Array, context: Encoded, now: int) -> Design:
        """`products`, for actions that all have the same terms, with a row of `values` each."""
        count, terms = values.shape
        left = np.tile(action_slots, count), values.ravel(), terms * np.arange(1, count + 1)
        return self._design(*_products(self.pairs, len(self), *left, *map(np.array, context)), now)

    def vectors(self, values: Array, now: int) -> Design:
        return self._design(*_known_coordinates(self.coordinates, values), now)

    def admit_products(self, action_slots: list[int], context_slots: list[int], now: int) -> None:
        wanted = np.array(action_slots), np.array(context_slots)
        if not _mark_seen(self.pairs, *wanted, self.slots.seen, now) and self.slots.has_room(now):
            # Context-major order, so that main effects get columns before interactions do.
            cells = np.ix_(*(slots[slots != UNKNOWN] for slots in reversed(wanted)))
            self.pairs.T[cells] = self._fill(self.pairs.T[cells], now)

    def admit_vector(self, width: int, now: int) -> None:
        if (growth := width - len(self.coordinates)) > 0:
            self.slots.capacity = max(self.slots.capacity, len(self) + growth)
            self.coordinates = np.pad(self.coordinates, (0, growth), constant_values=UNKNOWN)
        if not _mark_seen(self.coordinates[None], _FIRST, np.arange(width), self.slots.seen, now):
            self.coordinates[:width] = self._fill(self.coordinates[:width].copy(), now)

    def follow(self, actions: Vocabulary, context: Vocabulary, now: int) -> None:
        """Make room for the slots that the vocabularies gave out this round, and unlink any they reused."""
        if now in (actions.changed, context.changed):
            shape = (len(actions.slots) + 1, len(context.slots) + 1)
            growth = [(0, new - old) for new, old in zip(shape, self.pairs.shape, strict=True)]
            self.pairs = np.pad(self.pairs, growth, constant_values=UNKNOWN)
            self.pairs[:-1][actions.slots.born == now] = UNKNOWN
            self.pairs.T[:-1][context.slots.born == now] = UNKNOWN

    def _design(self, columns: Indices, values: Array, novelty: Array, now: int) -> Design:
        # A term that could never be learned is no reason to explore.
        return Design(columns, values, novelty if self.slots.has_room(now) else 0 * novelty, self.slots.born)

    def _fill(self, columns: Indices, now: int) -> Indices:
        """Give columns to those of `columns` that are `UNKNOWN`, as far as there is room."""
        missing = np.flatnonzero(columns == UNKNOWN)
        taken = self.slots.take(len(missing), now)
        for table in (self.pairs, self.coordinates):
            table[np.isin(table, taken)] = UNKNOWN
        columns.flat[missing[: len(taken)]] = taken
        return columns


_FIRST = np.zeros(1, np.int64)


@compiled
def _products(
    pairs: Indices,
    count: int,
    action_slots: Indices,
    action_values: Array,
    ends: Indices,
    context_slots: Indices,
    context_values: Array,
) -> tuple[Indices, Array, Array]:
    """The actions' terms come end to end; those of action a stop before `ends[a]`."""
    places, columns, used = np.full(count, UNKNOWN), np.empty(count, np.int64), 0
    for action_slot in action_slots:
        for context_slot in context_slots:
            column = pairs[action_slot, context_slot]
            if column != UNKNOWN and places[column] == UNKNOWN:
                places[column], columns[used] = used, column
                used += 1

    values, novelty, action = np.zeros((len(ends), used)), np.zeros(len(ends)), 0
    for i in range(len(action_slots)):
        while i >= ends[action]:
            action += 1
        for j in range(len(context_slots)):
            column, value = pairs[action_slots[i], context_slots[j]], action_values[i] * context_values[j]
            if column == UNKNOWN:
                novelty[action] += value**2
            else:
                values[action, places[column]] = value
    return columns[:used], values, novelty


@compiled
def _known_coordinates(coordinates: Indices, values: Array) -> tuple[Indices, Array, Array]:
    known = 0
    while known < min(len(coordinates), values.shape[1]) and coordinates[known] != UNKNOWN:
        known += 1
    novelty = np.zeros(len(values))
    for i in range(len(values)):
        for j in range(known, values.shape[1]):
            novelty[i] += values[i, j] ** 2
    return coordinates[:known], np.ascontiguousarray(values[:, :known]), novelty


@compiled
def _mark_seen(table: Indices, rows: Indices, columns: Indices, seen: Indices, now: int) -> bool:
    """Mark the columns at these cells of `table`, and say whether every cell has one."""
    complete = True
    for i in rows:
        for j in columns:
            if table[i, j] != UNKNOWN:
                seen[table[i, j]] = now
            elif i != UNKNOWN and j != UNKNOWN:
                complete = False
    return complete
