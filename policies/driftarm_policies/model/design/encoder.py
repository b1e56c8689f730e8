"""Turns terms into rows of a design matrix: every action term times every context term."""

from typing import ClassVar, Self

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.design.columns import Columns, Design, Factored
from driftarm_policies.model.design.polynomial import Frame, RecentIntervals
from driftarm_policies.model.design.pool import IndexPool
from driftarm_policies.model.design.scales import VectorScales
from driftarm_policies.model.design.vocabulary import Encoded, Vocabulary
from driftarm_policies.offers.forms import Choice, Description, Powers, VectorChoice, Vectors
from driftarm_policies.offers.terms import Terms
from driftarm_policies.state import Stored

MAX_CONTEXT_TERMS = 256


class Encoder(Stored):
    """The plain encoding: vectors, and an interval's powers in a context, first come first served.

    Deciding never changes an encoder: terms and scales enter through `learn` alone.
    """

    MAX_COLUMNS: ClassVar[int] = 512
    CONSTANT_SIZE: ClassVar[float] = 1.0

    columns: Columns
    context: Vocabulary
    actions: Vocabulary
    vector_moments: VectorScales = field(default_factory=VectorScales)
    frame: Frame | None = None
    now: int = 0  # the number of rewards learned
    intervals: RecentIntervals = field(default_factory=RecentIntervals)

    @classmethod
    def empty(cls) -> Self:
        context, actions = (Vocabulary(IndexPool(n)) for n in (MAX_CONTEXT_TERMS, cls.MAX_COLUMNS))
        return cls(Columns(IndexPool(cls.MAX_COLUMNS)), context, actions)

    def encode(self, description: Description) -> Factored:
        """A row for each offered action."""
        match description:
            case Vectors(rows):
                return self.vectors(rows)
            case Powers(points, low, high, degree, context):
                frame = Frame(low, high).within(self.frame)
                return self.products(self.power_terms(frame, points, degree), context)
        raise TypeError("this encoder reads no named actions")

    def learn(self, choice: Choice) -> Design:
        """Admit the terms of `choice`, and return its one row."""
        self.now += 1
        match choice:
            case VectorChoice(row, summary):
                return self.admit_vectors(row, summary)
            case Powers(points, low, high, degree, context):
                interval = Frame(low, high)
                self.frame = self.intervals.follow(self.frame, interval)
                frame = interval.within(self.frame)
                self.observe_powers(frame, degree)
                return self.admit_products(self.power_terms(frame, points, degree), context)
        raise TypeError("this encoder reads no named actions")

    @property
    def overflowed(self) -> bool:
        """Whether it has ever had to turn away or evict a term or a column."""
        return self.columns.overflowed or self.context.overflowed or self.actions.overflowed

    def crowded_features(self) -> list[str]:
        return self.context.crowded_features(self.now) + self.actions.crowded_features(self.now)

    def power_terms(self, frame: Frame, points: Array, degree: int) -> Encoded:
        indices, count = self._power_indices(frame, degree), len(points)
        values = frame.basis(points, degree)
        values[:, 0] = self.CONSTANT_SIZE
        return Encoded(np.tile(indices, count), values.ravel(), len(indices) * np.arange(1, count + 1))

    def products(self, actions: Encoded, context: Terms) -> Factored:
        return self.columns.products(actions, self._context_terms(context), self.now)

    def vectors(self, rows: Array) -> Factored:
        return self.columns.vectors(self._vector_terms(rows), self.now)

    def observe_powers(self, frame: Frame, degree: int) -> None:
        self.actions.observe(frame.terms(degree), self.now)

    def admit_vectors(self, rows: Array, summaries: Array) -> Design:
        self.vector_moments.take(rows, summaries)
        self.columns.admit_vector(rows.shape[1] + 1, self.now)
        return self.vectors(rows).multiplied()

    def admit_products(self, action: Encoded, context: Terms) -> Design:
        self.context.observe(context, self.now)
        self.columns.follow(self.actions, self.context, self.now)
        encoded = self._context_terms(context)
        if self.columns.mark_seen(action.indices, encoded.indices, self.now):
            self.columns.admit(self.columns.missing(action.indices, encoded.indices), self.now)
        return self.columns.products(action, encoded, self.now).multiplied()

    def _power_indices(self, frame: Frame, degree: int) -> Indices:
        return self.actions.encode([frame.terms(degree)], constant=1.0).indices

    def _context_terms(self, context: Terms) -> Encoded:
        return self.context.encode([context], constant=1.0)

    def _vector_terms(self, rows: Array) -> Array:
        return self.vector_moments.standardise(rows, constant=1.0, scale=1.0)
