"""Turns an offer into rows of a design matrix: every action term times every context term."""

from typing import Self

import numpy as np
from msgspec import Struct, field

from driftarm_policies.arrays import Array, Indices, no_indices
from driftarm_policies.features.choice import Choice, NamedChoice, VectorChoice
from driftarm_policies.features.moments import VectorMoments
from driftarm_policies.features.slots import Slots
from driftarm_policies.features.vocabulary import ACTION_ID, UNKNOWN, Vocabulary
from driftarm_policies.protocol.offer import Named, Vectors
from driftarm_policies.protocol.terms import Terms

MAX_CONTEXT_TERMS = 256


class Design(Struct, gc=False):
    """One row for each action, over only the columns that some action uses."""

    columns: Indices  # (n,)
    values: Array  # (actions, n)
    novelty: Array  # (actions,): the squared length of the terms that have no column yet
    born: Indices  # for every column there is, the round in which it got its meaning


class Encoder(Struct):
    """Encoding never changes an encoder; terms and scales enter through `learn` alone."""

    columns: Slots
    context: Vocabulary
    actions: Vocabulary
    # The column of (action slot, context slot). The last row and column stand for `UNKNOWN`.
    pairs: Indices = field(default_factory=lambda: np.full((1, 1), UNKNOWN))
    vector_columns: Indices = field(default_factory=no_indices)  # of a constant, then of each coordinate
    vector_moments: VectorMoments = field(default_factory=VectorMoments)
    now: int = 0

    @classmethod
    def with_capacity(cls, columns: int) -> Self:
        return cls(Slots(columns), Vocabulary(Slots(MAX_CONTEXT_TERMS)), Vocabulary(Slots(columns)))

    def encode(self, description: Named | Vectors) -> Design:
        if isinstance(description, Vectors):
            return self._encode_vectors(description.rows)
        context_slots, context = self._encode_context(description.context)
        action_slots, actions = self._encode_actions(description)
        pairs = self.pairs[np.ix_(action_slots, context_slots)]
        i, j = np.nonzero(pairs != UNKNOWN)
        return self._design(pairs[i, j], actions[:, i] * context[j], actions**2 @ (pairs < 0) @ context**2)

    def learn(self, choice: Choice) -> Design:
        """Admit the terms of `choice`, and return its one row."""
        self.now += 1
        if isinstance(choice, VectorChoice):
            self._admit_vector(choice)
            return self._encode_vectors(choice.rows[:1])
        self._admit_named(choice)
        design = self.encode(Named([choice.id], choice.context, [choice.features]))
        self.columns.seen[design.columns] = self.now
        return design

    def crowded_features(self) -> list[str]:
        return self.context.crowded_features() + self.actions.crowded_features()

    def _design(self, columns: Indices, values: Array, novelty: Array) -> Design:
        # A term that could never be learned is no reason to explore.
        learnable = self.columns.has_room(self.now)
        return Design(columns, values, novelty if learnable else 0 * novelty, self.columns.born)

    def _encode_context(self, terms: Terms) -> tuple[list[int], Array]:
        slots, values = self.context.encode(terms)
        return [0 if self.context.slots else UNKNOWN, *slots], np.array([1.0, *values])

    def _encode_actions(self, named: Named) -> tuple[list[int], Array]:
        """The distinct slots in use, and each action's values in them."""
        places: dict[int, int] = {}
        rows, columns, entries = [], [], []
        for row, (action_id, terms) in enumerate(zip(named.ids, named.features, strict=True)):
            slots, values = self.actions.encode([(ACTION_ID, action_id), *terms])
            rows += [row] * len(slots)
            columns += [places.setdefault(slot, len(places)) for slot in slots]
            entries += values
        actions = np.zeros((len(named.ids), len(places)))
        actions[rows, columns] = entries
        return list(places), actions

    def _encode_vectors(self, rows: Array) -> Design:
        values = np.ones((len(rows), rows.shape[1] + 1))
        values[:, 1:] = self.vector_moments.standardise(rows)
        columns = self.vector_columns[: values.shape[1]]
        known = np.flatnonzero(columns != UNKNOWN)
        novelty = (np.delete(values, known, axis=1) ** 2).sum(axis=1)
        return self._design(columns[known], values[:, known], novelty)

    def _admit_named(self, choice: NamedChoice) -> None:
        action_terms = [(ACTION_ID, choice.id), *choice.features]
        self.context.observe(choice.context, self.now)
        self.actions.observe(action_terms, self.now)
        self.actions.observe_scales(choice.sample)
        self._fit_pairs_to_vocabularies()

        action_slots = [slot for slot in self.actions.encode(action_terms)[0] if slot != UNKNOWN]
        context_slots = [slot for slot in self._encode_context(choice.context)[0] if slot != UNKNOWN]
        # Context-major order, so that main effects get columns before interactions do.
        wanted = np.ix_(context_slots, action_slots)
        self.pairs.T[wanted] = self._fill(self.pairs.T[wanted])

    def _fit_pairs_to_vocabularies(self) -> None:
        shape = (len(self.actions.slots) + 1, len(self.context.slots) + 1)
        if shape != self.pairs.shape:
            growth = [(0, new - old) for new, old in zip(shape, self.pairs.shape, strict=True)]
            self.pairs = np.pad(self.pairs, growth, constant_values=UNKNOWN)
        self.pairs[:-1][self.actions.slots.born == self.now] = UNKNOWN
        self.pairs.T[:-1][self.context.slots.born == self.now] = UNKNOWN

    def _admit_vector(self, choice: VectorChoice) -> None:
        self.vector_moments.observe(choice.rows[1], choice.rows[2])
        width = choice.rows.shape[1] + 1
        if (growth := width - len(self.vector_columns)) > 0:
            self.columns.capacity = max(self.columns.capacity, len(self.columns) + growth)
            self.vector_columns = np.pad(self.vector_columns, (0, growth), constant_values=UNKNOWN)
        self.vector_columns[:width] = self._fill(self.vector_columns[:width].copy())

    def _fill(self, columns: Indices) -> Indices:
        """Mark `columns` as seen, and give columns to those that are `UNKNOWN`, as far as there is room."""
        missing = columns == UNKNOWN
        self.columns.seen[columns[~missing]] = self.now
        if missing.any() and self.columns.has_room(self.now):
            taken = self.columns.take(int(missing.sum()), self.now)
            for table in (self.pairs, self.vector_columns):
                table[np.isin(table, taken)] = UNKNOWN
            columns.flat[np.flatnonzero(missing)[: len(taken)]] = taken
        return columns
