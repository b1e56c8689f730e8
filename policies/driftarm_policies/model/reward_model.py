"""The reward model. `adaptive` decides by it, and it watches every other policy.

While every reward is 0 or one other value, such as clicks, the link is probit. The first reward that is
neither starts the model again with a Gaussian link. No step depends on the rewards' units.
"""

import numpy as np
from msgspec import Struct, field

from driftarm_policies.arrays import Array, Indices, no_indices, no_values, uniform
from driftarm_policies.features.choice import Choice, NamedChoice
from driftarm_policies.model import kalman
from driftarm_policies.model.blocks import OwnBlocks, block_size, empty_blocks
from driftarm_policies.model.changes import reweigh
from driftarm_policies.model.encoder import ModelEncoder
from driftarm_policies.model.kalman import CLOCK, FILTERS, WEIGHT
from driftarm_policies.model.packed import Factors
from driftarm_policies.protocol.offer import Description, Named

WARM_UP = 30  # rewards before there can be an alarm
REPEAT_ALARM_WINDOW = 15  # rewards; an alarm this soon after another has the same cause
SETTLED = 50  # rewards on which the slow filters must have led, for an alarm to be reported as a change

# By whether the link is probit: how many filters count as slow, and how many are too slow to recover unaided.
_SLOW = {False: 3, True: 6}
_STILL = {False: 3, True: 4}
_NO_CONTEXT = (no_indices(), no_values())


class Forecast(Struct, gc=False):
    """For each offered action, in the rewards' units."""

    mean: Array
    deviation: Array  # of the mean
    exploration_std: Array  # the deviation to explore by; smaller where the probit link overstates it
    noise: float  # the deviation of one reward
    rows: Indices  # of the actions' own blocks; empty unless they are named


class Filters(Struct):
    """What the model forgets when it starts again."""

    table: Array = field(default_factory=lambda: np.array([uniform(FILTERS), *np.zeros((2, FILTERS))]))
    cusums: Array = field(default_factory=lambda: np.zeros(FILTERS))
    shared: Array = field(default_factory=lambda: empty_blocks(1, 2)[0])
    shared_stamp: Array = field(default_factory=lambda: empty_blocks(1, 2)[1])
    seen: int = 0
    settled: int = 0  # rewards since the last change on which the slow filters led
    alarmed_at: int = 0


class RewardModel(Struct):
    encoder: ModelEncoder = field(default_factory=ModelEncoder.empty)
    filters: Filters = field(default_factory=Filters)
    own: OwnBlocks = field(default_factory=OwnBlocks)
    first: float | None = None  # the first reward
    varied: bool = False  # whether another has differed from it
    probit: bool = True
    origin: float = 0.0  # under probit, the reward that is not 0; otherwise what the filters call 0
    unit: float = 1.0
    first_choice: Choice | None = None  # kept until the second reward

    def forecast(self, description: Description) -> Forecast | None:
        """None until two rewards have differed, since nothing has a scale before then."""
        if not (self.varied and self.filters.seen):
            return None
        bank, shared, own = self._state()
        action, context, rows = self._encode(description)
        mean, deviation, exploration_std, noise = kalman.forecast(bank, shared, action, own, context, rows)
        if not self.probit:
            unit = self.unit
            return Forecast(
                self.origin + unit * mean, unit * deviation, unit * exploration_std, unit * noise**0.5, rows
            )
        best, unit = float(mean.max() if self.origin > 0 else mean.min()), abs(self.origin)
        return Forecast(
            self.origin * mean,
            unit * deviation,
            unit * exploration_std,
            unit * abs(best * (1 - best)) ** 0.5,
            rows,
        )

    def sample(self, description: Description, count: int, spread: float, rng: np.random.Generator) -> Array:
        """Joint draws of the actions' mean rewards, from a filter drawn by weight and widened by `spread`."""
        bank, shared, own = self._state()
        action, context, rows = self._encode(description)
        weights = self.filters.table[WEIGHT].cumsum()
        drawn = int(weights.searchsorted(rng.random() * weights[-1]))
        normals = rng.normal(0, spread, (count, 1 + sum(action[3].shape)))
        draws = kalman.sample(bank, shared, action, own, context, rows, drawn, normals)
        return self.origin * draws if self.probit else self.origin + self.unit * draws

    def learn(self, choice: Choice, reward: float) -> bool:
        """Fold in one reward, and say whether it reveals a change in the world."""
        is_first, waiting = self.first is None, self.first_choice
        self.first_choice = choice if is_first else None
        changed = self._update(choice, reward)
        if waiting and self.first is not None and not self.probit:
            self._update(waiting, self.first)  # it was taken for a click, and lost with the probit link
        return changed

    def _update(self, choice: Choice, reward: float) -> bool:
        y = self._link(reward)
        design, filters = self.encoder.learn(choice), self.filters
        if (growth := block_size(len(design.born) + 1) - filters.shared.shape[-1]) > 0:
            filters.shared = np.pad(filters.shared, [(0, 0), (0, 0), (0, growth)])
        self.own.widen(len(self.encoder.context.slots) + 1)
        context, row = _NO_CONTEXT, 0
        if isinstance(choice, NamedChoice):
            context = self.encoder.own_terms(choice.context)
            row = self.own.claim(choice.id)
        filters.seen += 1
        bank, shared, own = self._state()
        likelihood = kalman.update(
            bank, shared, (design.columns, design.values[0]), own, context, row, y, filters.seen
        )
        slow_weight, alarm = reweigh(filters.table[WEIGHT], filters.cusums, likelihood, _SLOW[self.probit])
        if filters.seen <= WARM_UP:
            filters.cusums[:] = 0
            return False
        filters.settled += slow_weight > 0.5
        return alarm and self._adapt(reward)

    def forget(self) -> None:
        """Start again, keeping only the features' vocabulary and scales."""
        self.filters, self.first, self.varied = Filters(), None, False
        self.probit, self.origin, self.unit = True, 0.0, 1.0
        self.own.clear()

    def _link(self, reward: float) -> float:
        """`reward` as the filters take it."""
        self.first = reward if self.first is None else self.first
        self.varied |= reward != self.first
        if self.probit:
            self.origin = self.origin or reward
            if reward in (0, self.origin):
                return 1.0 if reward else -1.0
            self.probit, self.unit, self.filters = False, max(abs(reward - self.origin), 1e-30), Filters()
            self.own.clear()
        return (reward - self.origin) / self.unit

    def _adapt(self, reward: float) -> bool:
        """React to an alarm, and say whether it marks a change."""
        filters = self.filters
        # If the slow filters never fitted, the fault may be the model's and not the world's.
        is_change, is_repeat = (
            filters.settled >= SETTLED,
            filters.seen - filters.alarmed_at <= REPEAT_ALARM_WINDOW,
        )
        filters.settled, filters.alarmed_at, filters.cusums[:] = 0, filters.seen, 0
        filters.table[WEIGHT] = (filters.table[WEIGHT] + 1 / FILTERS) / 2
        filters.table[CLOCK, : _STILL[self.probit]] += 1
        if is_repeat and not self.probit:
            # Ageing did not help, so the rewards have moved far beyond the priors: start again around them.
            self.filters, self.origin = Filters(), reward
            self.own.clear()
        return is_change

    def _encode(self, description: Description) -> tuple[Factors, tuple[Indices, Array], Indices]:
        """The terms for the shared block, those for the actions' own blocks, and those blocks' rows."""
        design = self.encoder.encode(description)
        context, rows = _NO_CONTEXT, _NO_CONTEXT[0]
        if isinstance(description, Named) and self.encoder.context.slots:
            context, rows = self.encoder.own_terms(description.context), self.own.rows(description.ids)
        return (design.columns, design.groups, design.scales, design.terms, design.novelty), context, rows

    def _state(self) -> tuple[kalman.Bank, kalman.Stack, kalman.Stack]:
        filters, encoder = self.filters, self.encoder
        return (
            (self.probit, filters.table, encoder.now),
            (filters.shared, filters.shared_stamp, encoder.columns.slots.born),
            (self.own.weights, self.own.stamps, encoder.context.slots.born),
        )
