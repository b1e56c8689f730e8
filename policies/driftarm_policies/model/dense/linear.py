"""The linear member of the reward model: a Kalman bank on vectors, or on the polynomials of an interval."""

import math
from typing import ClassVar, Self

import numpy as np

from driftarm_policies.arrays import Array, no_indices, no_values
from driftarm_policies.model.changes import Alarm
from driftarm_policies.model.dense.bank import KalmanBank, Meanings
from driftarm_policies.model.dense.packed import DesignRow, DesignRows, Factors
from driftarm_policies.model.design.columns import Design
from driftarm_policies.model.design.encoder import Encoder
from driftarm_policies.model.design.vocabulary import Encoded
from driftarm_policies.model.members import PLACE, Offered, Played
from driftarm_policies.offers.forms import Choice, VectorChoice
from driftarm_policies.offers.terms import Terms
from driftarm_policies.state import Stored

# Relative to an action feature's own effect, the prior variance is 0.5 for its product with a context term,
# and 0.2 for a context term alone.
ACTION_CONSTANT = math.sqrt(0.4)
SHARED_CONTEXT = math.sqrt(0.5)
# These actions have no ids, and so no weights of their own.
_NO_CONTEXT, _NO_IDS = DesignRow(no_indices(), no_values()), no_indices()
_NO_CONTEXTS = DesignRows(no_indices(), np.zeros((1, 0)))


class ModelEncoder(Encoder):
    """Every weight has the same prior, so a term's size is its prior's size. Column 0 is the intercept."""

    MAX_COLUMNS: ClassVar[int] = 256
    CONSTANT_SIZE: ClassVar[float] = ACTION_CONSTANT

    most_context_terms: int = 1

    def learn_alike(self, choices: list[Choice]) -> Design:
        """A row for each. They are vectors of one length, or else there is only one."""
        if vectors := [choice for choice in choices if isinstance(choice, VectorChoice)]:
            rows = np.concatenate([choice.raw_row for choice in vectors])
            self.now += 1
            design = self.admit_vectors(rows, np.concatenate([choice.summary for choice in vectors]))
            self.now += len(rows) - 1
            return design
        [choice] = choices
        self.most_context_terms = max(self.most_context_terms, len(choice.context))
        return self.learn(choice)

    def _context_terms(self, context: Terms) -> Encoded:
        scale = SHARED_CONTEXT * self.most_context_terms**-0.25
        return self.context.encode([context], constant=1.0, scale=scale)

    def _vector_terms(self, rows: Array) -> Array:
        return self.vector_moments.standardise(rows, constant=ACTION_CONSTANT, scale=rows.shape[1] ** -0.5)


class LinearModel(Stored):
    encoder: ModelEncoder
    bank: KalmanBank

    @classmethod
    def new(cls, *, probit: bool) -> Self:
        return cls(ModelEncoder.empty(), KalmanBank(probit))

    def forecast(self, offered: Offered) -> Array:
        return self.bank.forecast(self._born(), self._encode(offered), _NO_CONTEXT, _NO_IDS)

    def sample(self, offered: Offered, count: int, spread: float, rng: np.random.Generator) -> Array:
        """Joint draws of the actions' means, from the posterior widened by `spread`."""
        design = self._encode(offered)
        normals = rng.normal(0, spread, (count, 1 + sum(design.terms.shape)))
        return self.bank.sample(self._born(), design, normals, rng.random())

    def learn(self, played: Played, targets: Array, means: Array) -> Alarm:
        """The encoder and the bank count the same rounds, so it is shown only the choices with targets."""
        choices, own = [played.choices[int(place)] for place in targets[:, PLACE].tolist()], targets.copy()
        own[:, PLACE] = range(len(own))
        design = self.encoder.learn_alike(choices)
        rows = DesignRows(design.columns, design.values)
        return self.bank.learn(self._born(), rows, _NO_CONTEXTS, _NO_IDS, own, means)

    def age(self) -> None:
        self.bank.age()

    def _encode(self, offered: Offered) -> Factors:
        design = self.encoder.encode(offered.description)
        return Factors(design.columns, design.groups, design.scales, design.terms, design.novelty)

    def _born(self) -> Meanings:
        return Meanings(self.encoder.columns.pool.born, _NO_CONTEXT.indices)
