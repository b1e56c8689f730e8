"""Turns an offer into rows of a design matrix: every action term times every context term."""

from typing import ClassVar, Self

import numpy as np
from msgspec import Struct, field

from driftarm_policies.arrays import Array
from driftarm_policies.features.choice import Choice, VectorChoice
from driftarm_policies.features.columns import Columns, Design, Factored
from driftarm_policies.features.moments import VectorMoments
from driftarm_policies.features.polynomial import Frame
from driftarm_policies.features.slots import Slots
from driftarm_policies.features.vocabulary import ACTION_ID, Encoded, Vocabulary
from driftarm_policies.protocol.offer import Description, Powers, Vectors
from driftarm_policies.protocol.terms import Terms

MAX_CONTEXT_TERMS = 256


class Encoder(Struct):
    """The linear policies' encoding, in which an action's id is one more category.

    Encoding never changes an encoder; terms and scales enter through `learn` alone.
    """

    MAX_COLUMNS: ClassVar[int] = 512
    MAX_CURVES: ClassVar[int] = 0
    CONSTANT_SIZE: ClassVar[float] = 1.0

    columns: Columns
    context: Vocabulary
    actions: Vocabulary
    vector_moments: VectorMoments = field(default_factory=VectorMoments)
    frame: Frame | None = None
    now: int = 0

    @classmethod
    def empty(cls) -> Self:
        context, actions = (
            Vocabulary(Slots(n), cls.MAX_CURVES) for n in (MAX_CONTEXT_TERMS, cls.MAX_COLUMNS)
        )
        return cls(Columns(Slots(cls.MAX_COLUMNS)), context, actions)

    def encode(self, description: Description) -> Factored:
        if isinstance(description, Vectors):
            return self.columns.vectors(self._vector_terms(description.rows), self.now)
        if isinstance(description, Powers):
            actions = self._power_terms(description)
        else:
            actions = self._action_terms(description.ids, description.features)
        return self.columns.products(actions, self._context_terms(description.context), self.now)

    def learn(self, choice: Choice) -> Design:
        """Admit the terms of `choice`, and return its one row."""
        self.now += 1
        if isinstance(choice, VectorChoice):
            self.vector_moments.observe(choice.row, choice.summary)
            self.columns.admit_vector(choice.row.shape[1] + 1, self.now)
            return self.columns.vectors(self._vector_terms(choice.row), self.now).multiplied()
        self.context.observe(choice.context, self.now)
        if isinstance(choice, Powers):
            self.frame = Frame.round(choice, self.frame)
            self.actions.observe(self.frame.terms(choice.degree), self.now)
            action = self._power_terms(choice)
        else:
            self.actions.observe(self._with_id(choice.id, choice.features), self.now)
            self.actions.observe_scales(choice.sample)
            action = self._action_terms([choice.id], [choice.features])
        self.columns.follow(self.actions, self.context, self.now)
        context = self._context_terms(choice.context)
        self.columns.admit_products(action.slots, context.slots, self.now)
        return self.columns.products(action, context, self.now).multiplied()

    def crowded_features(self) -> list[str]:
        return self.context.crowded_features() + self.actions.crowded_features()

    def _with_id(self, action_id: str, features: Terms) -> Terms:
        return [(ACTION_ID, action_id), *features]

    def _action_terms(self, ids: list[str], features: list[Terms]) -> Encoded:
        return self.actions.encode(map(self._with_id, ids, features), constant=None)

    def _power_terms(self, powers: Powers) -> Encoded:
        frame, count = Frame.round(powers, self.frame), len(powers.points)
        slots = self.actions.encode([frame.terms(powers.degree)], constant=1.0).slots
        values = frame.basis(powers.points, powers.degree)
        values[:, 0] = self.CONSTANT_SIZE
        return Encoded(np.tile(slots, count), values.ravel(), len(slots) * np.arange(1, count + 1))

    def _context_terms(self, context: Terms) -> Encoded:
        return self.context.encode([context], constant=1.0)

    def _vector_terms(self, rows: Array) -> Array:
        return self.vector_moments.standardise(rows, constant=1.0, scale=1.0)
