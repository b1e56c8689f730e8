"""The columns of a design matrix: one for each product of an action term and a context term."""

from functools import cache

import numpy as np
from msgspec import Struct, field

from driftarm_policies.arrays import Array, Indices, no_indices
from driftarm_policies.compiled import compiled
from driftarm_policies.features.slots import Slots
from driftarm_policies.features.vocabulary import UNKNOWN, Encoded, Vocabulary
from driftarm_policies.state import Stored


class Design(Struct, gc=False):
    """One row for each action, over only the columns that some action uses."""

    columns: Indices  # (n,)
    values: Array  # (actions, n)
    novelty: Array  # (actions,): the squared length of the terms that have no column yet
    born: Indices  # for every column there is, the round in which it got its meaning


class Factored(Struct, gc=False):
    """A `Design` before it is multiplied out: values[a, c] = terms[a, groups[c]] * scales[c]."""

    columns: Indices
    groups: Indices  # for each column, its action term
    scales: Array  # for each column, the value of its context term
    terms: Array  # (actions, action terms)
    novelty: Array
    born: Indices

    def multiplied(self) -> Design:
        return Design(self.columns, _multiply(self.groups, self.scales, self.terms), self.novelty, self.born)


class Columns(Stored):
    slots: Slots
    # The column of (action slot, context slot). The last row and column stand for `UNKNOWN`.
    pairs: Indices = field(default_factory=lambda: np.full((1, 1), UNKNOWN))
    coordinates: Indices = field(default_factory=no_indices)  # a vector's: a constant, then each number
    overflowed: bool = False  # whether a term has ever been refused a column, or lost one

    def __len__(self) -> int:
        return len(self.slots)

    def products(self, actions: Encoded, context: Encoded, now: int) -> Factored:
        return self._factored(*_products(self.pairs, *actions, context.slots, context.values), now)

    def vectors(self, values: Array, now: int) -> Factored:
        count, width = values.shape
        known = min(width, len(self.coordinates))
        while known and self.coordinates[known - 1] == UNKNOWN:
            known -= 1
        novelty = np.zeros(count) if known == width else (values[:, known:] ** 2).sum(axis=1)
        return self._factored(self.coordinates[:known], *_identity(known), values, novelty, now)

    def admit_products(self, action_slots: Indices, context_slots: Indices, now: int) -> None:
        wanted = action_slots, context_slots
        if _mark_seen(self.pairs, *wanted, self.slots.seen, now):
            return
        if not self.slots.has_room(now):
            self.overflowed = True
        else:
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

    def _factored(
        self, columns: Indices, groups: Indices, scales: Array, terms: Array, novelty: Array, now: int
    ) -> Factored:
        # A term that could never be learned is no reason to explore.
        novelty = novelty if self.slots.has_room(now) else 0 * novelty
        return Factored(columns, groups, scales, terms, novelty, self.slots.born)

    def _fill(self, columns: Indices, now: int) -> Indices:
        """Give columns to those of `columns` that are `UNKNOWN`, as far as there is room."""
        missing = np.flatnonzero(columns == UNKNOWN)
        self.overflowed |= len(self) + len(missing) > self.slots.capacity
        taken = self.slots.take(len(missing), now)
        for table in (self.pairs, self.coordinates):
            table[np.isin(table, taken)] = UNKNOWN
        columns.flat[missing[: len(taken)]] = taken
        return columns


_FIRST = np.zeros(1, np.int64)


@compiled
def _products(
    pairs: Indices,
    action_slots: Indices,
    action_values: Array,
    ends: Indices,
    context_slots: Indices,
    context_values: Array,
) -> tuple[Indices, Indices, Array, Array, Array]:
    room = min(len(pairs), len(action_slots)) * len(context_slots)
    columns, groups, scales = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    group_of, missing = np.full(len(pairs), UNKNOWN), np.zeros(len(pairs))  # by action slot
    used = count = 0
    for slot in action_slots:
        if group_of[slot] == UNKNOWN:
            for j in range(len(context_slots)):
                column = pairs[slot, context_slots[j]]
                if column == UNKNOWN:
                    missing[slot] += context_values[j] ** 2
                else:
                    columns[used], groups[used], scales[used] = column, count, context_values[j]
                    used += 1
            group_of[slot], count = count, count + 1

    terms, novelty, action = np.zeros((len(ends), count)), np.zeros(len(ends)), 0
    for i in range(len(action_slots)):
        while i >= ends[action]:
            action += 1
        terms[action, group_of[action_slots[i]]] = action_values[i]
        novelty[action] += missing[action_slots[i]] * action_values[i] ** 2
    return columns[:used], groups[:used], scales[:used], terms, novelty


@cache
def _identity(length: int) -> tuple[Indices, Array]:
    """The groups and scales of a design that has no context."""
    return np.arange(length), np.ones(length)


@compiled
def _multiply(groups: Indices, scales: Array, terms: Array) -> Array:
    values = np.empty((len(terms), len(groups)))
    for a in range(len(terms)):
        for c in range(len(groups)):
            values[a, c] = terms[a, groups[c]] * scales[c]
    return values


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
