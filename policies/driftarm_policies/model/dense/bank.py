"""A bank of Kalman filters over an encoding of its own. `kalman.py` has the updates."""

from typing import NamedTuple, Self

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array, Indices, no_indices, no_values
from driftarm_policies.forms import Choice, Description
from driftarm_policies.model.changes import Alarm, ChangeDetector
from driftarm_policies.model.dense import kalman
from driftarm_policies.model.dense.action_weights import ActionWeights
from driftarm_policies.model.dense.encoder import ModelEncoder
from driftarm_policies.model.dense.kalman import ROUND, STAMP_LENGTH, UPSIDE_CUSUM, Bank, Stack
from driftarm_policies.model.dense.packed import Factors, Row, packed_size
from driftarm_policies.model.dense.priors import FILTERS, Priors, new_priors
from driftarm_policies.state import Stored

_NO_CONTEXT = Row(no_indices(), no_values())


class BankForecast(NamedTuple):
    mean: Array
    deviation: Array
    exploration_std: Array
    noise_variance: float
    idle_rounds: Array
    upside: Array


class Filters(Stored):
    priors: Priors
    noise: Array  # each filter's estimate of the variance of one reward
    clocks: Array  # each filter's total drift
    shared: Array  # the packed weights that all actions share
    shared_stamp: Array
    detector: ChangeDetector

    @classmethod
    def new(cls, *, probit: bool = True) -> Self:
        shared, stamp = np.zeros((1, FILTERS, packed_size(2))), np.zeros((1, STAMP_LENGTH))
        noise, clocks = np.zeros(FILTERS), np.zeros(FILTERS)
        return cls(new_priors(probit=probit), noise, clocks, shared, stamp, ChangeDetector.over(FILTERS))


class DenseBank(Stored):
    encoder: ModelEncoder = field(default_factory=ModelEncoder.empty)
    filters: Filters = field(default_factory=Filters.new)
    own: ActionWeights = field(default_factory=ActionWeights.empty)

    def forecast(self, description: Description) -> BankForecast:
        design, context, rows = self._encode(description)
        bank, shared, own = self._state()
        stamps = own.stamps[rows]
        moments = kalman.forecast(bank, shared, design, own, context, rows)
        return BankForecast(*moments, self.encoder.now - stamps[:, ROUND], stamps[:, UPSIDE_CUSUM].copy())

    def sample(self, description: Description, count: int, spread: float, rng: np.random.Generator) -> Array:
        """Joint draws of the actions' means, from a filter drawn by weight and widened by `spread`."""
        design, context, rows = self._encode(description)
        bank, shared, own = self._state()
        weights = bank.weights.cumsum()
        drawn = int(weights.searchsorted(rng.random() * weights[-1]))
        normals = rng.normal(0, spread, (count, 1 + sum(design.terms.shape)))
        return kalman.sample(bank, shared, design, own, context, rows, drawn, normals)

    def learn(self, choice: Choice, y: float) -> Alarm | None:
        design, filters = self.encoder.learn(choice), self.filters
        if (growth := packed_size(len(design.born) + 1) - filters.shared.shape[-1]) > 0:
            filters.shared = np.pad(filters.shared, [(0, 0), (0, 0), (0, growth)])
        self.own.widen(len(self.encoder.context.slots) + 1)
        context, row = _NO_CONTEXT, 0
        if choice.id:
            context, row = self.encoder.own_terms(choice.context), self.own.claim(choice.id)
        bank, shared, own = self._state()
        action, seen = Row(design.columns, design.values[0]), filters.detector.seen + 1
        likelihoods = kalman.update(bank, shared, action, own, context, row, y, seen)
        if alarm := filters.detector.observe(likelihoods, filters.priors.slow):
            filters.clocks[: filters.priors.still] += 1  # ages them at once
        return alarm

    def forget(self, *, probit: bool) -> None:
        """Start again, keeping only the features' vocabulary and scales."""
        self.filters, self.own = Filters.new(probit=probit), ActionWeights.empty(self.own.width)

    def _encode(self, description: Description) -> tuple[Factors, Row, Indices]:
        """The terms for the shared weights, those for the actions' own weights, and the rows of those."""
        design, context, rows = description.encode(self.encoder), _NO_CONTEXT, _NO_CONTEXT.slots
        if description.ids and self.encoder.context.slots:
            context, rows = self.encoder.own_terms(description.context), self.own.rows(description.ids)
        return (
            Factors(design.columns, design.groups, design.scales, design.terms, design.novelty),
            context,
            rows,
        )

    def _state(self) -> tuple[Bank, Stack, Stack]:
        filters, encoder, priors, own = self.filters, self.encoder, self.filters.priors, self.own.table
        weights, noise, clocks = filters.detector.weights, filters.noise, filters.clocks
        return (
            Bank(priors.probit, priors.filters, priors.intercept, weights, noise, clocks, encoder.now),
            Stack(filters.shared, filters.shared_stamp, encoder.columns.slots.born),
            Stack(own["weights"], own["stamp"], encoder.context.slots.born),
        )
