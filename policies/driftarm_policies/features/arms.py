"""The linear model's view of an offer: arms of about unit length, and rewards of about unit size."""

import math

import numpy as np
from msgspec import Struct, field

from driftarm_policies.arrays import Array
from driftarm_policies.features.choice import Choice, VectorChoice
from driftarm_policies.features.columns import Design
from driftarm_policies.features.encoder import Encoder
from driftarm_policies.features.moments import Moments
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.offer import Offer, Vectors

MAX_UNSCALED = 1_000


class Arms(Struct, gc=False):
    design: Design
    points: Array | None  # the arms' affine geometry; None for named actions, whose ids set each apart
    gain: Array | float  # each payoff, relative to the largest
    offset: float  # what centring took from the rewards

    def __len__(self) -> int:
        return len(self.design.values)

    @property
    def dimension(self) -> int:
        return self.points.shape[1] if self.points is not None else max(len(self.design.born), len(self))

    def worth(self, predictions: Array) -> Array:
        """What the policy maximises: the predicted reward, times any payoff."""
        return predictions if isinstance(self.gain, float) else (predictions + self.offset) * self.gain


class Example(Struct, gc=False):
    """A played arm and its reward."""

    arm: Design
    reward: float


class ArmScaler(Struct):
    """With `raw`, vectors and rewards pass unchanged: the papers assume that they are already scaled."""

    encoder: Encoder = field(default_factory=Encoder.empty)
    rewards: Moments = field(default_factory=Moments)
    most_terms: int = 1

    def arms(self, offer: Offer, *, raw: bool) -> Arms:
        description, payoffs = offer.description, offer.payoffs
        rows = description.rows if isinstance(description, Vectors) else None
        design = _unscaled(rows) if raw and rows is not None else self._unit(self.encoder.encode(description))
        if payoffs is None:
            return Arms(design, rows, 1.0, 0.0)
        gain = payoffs / (payoffs.max() or 1)
        points = None if rows is None else gain[:, None] * np.column_stack([np.ones(len(rows)), rows])
        return Arms(design, points, gain, 0.0 if raw else self.rewards.mean / (self.rewards.deviation or 1))

    def learn(self, choice: Choice, reward: float, *, raw: bool) -> Example:
        self.rewards.observe(reward)
        if not raw:
            reward = (reward - self.rewards.mean) / (self.rewards.deviation or 1)
        elif isinstance(choice, VectorChoice):
            return Example(_unscaled(choice.rows[:1]), reward)
        design = self.encoder.learn(choice)
        self.most_terms = max(self.most_terms, len(design.columns))
        return Example(self._unit(design), reward)

    def _unit(self, design: Design) -> Design:
        design.values /= math.sqrt(self.most_terms)
        design.novelty /= self.most_terms
        return design


def _unscaled(rows: Array) -> Design:
    if np.abs(rows).max() > MAX_UNSCALED:
        raise InvalidInput(
            "`theory` constants expect vectors of length at most 1, and refuse `features` beyond "
            f"{MAX_UNSCALED}. Scale them, or use `practical`."
        )
    count, length = rows.shape
    return Design(np.arange(length), rows, np.zeros(count), np.ones(length, np.int64))
