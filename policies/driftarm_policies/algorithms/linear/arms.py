"""The linear model's view of an offer: arms of about unit length, and rewards of about unit size."""

import math

import numpy as np
from msgspec import Struct, field

from driftarm_policies.algorithms.linear.encoder import SETTLING_ROUNDS, LinearEncoder
from driftarm_policies.algorithms.linear.rewards import RewardScale
from driftarm_policies.algorithms.linear.ridge import Ridge
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.arrays import Array
from driftarm_policies.maths.regions import Region
from driftarm_policies.model.design.columns import Design
from driftarm_policies.model.design.polynomial import Frame
from driftarm_policies.offers.forms import Choice, Description, Named, Powers, Vectors
from driftarm_policies.offers.offer import Offer
from driftarm_policies.state import Stored

MAX_UNSCALED = 1_000


class Arms(Struct, gc=False):
    design: Design
    points: Array | None  # the arms' affine geometry; None for named actions, whose ids set each apart
    dimension: int
    region: Region | None  # if there is one, the arms are its probes
    centre: float  # of the rewards
    unit: float
    gain: Array | float = 1.0  # each payoff, relative to the largest
    costs: Array | None = None  # relative to that too

    def __len__(self) -> int:
        return len(self.design.values)

    def worth(self, regression: Ridge) -> Array:
        """What the policy maximises: the predicted reward, times any payoff, less any cost."""
        above = regression.predict(self.design, self.centre)
        worth = above if isinstance(self.gain, float) else (above + self.centre) * self.gain
        return (worth if self.costs is None else worth - self.costs) / self.unit


class Example(Struct, gc=False):
    """A played arm and its reward."""

    arm: Design
    reward: float
    scaled_reward: float
    is_amendment: bool = False  # if so, the reward is to be added to one that was learned before

    def teach(self, regression: Ridge, weight: float = 1.0) -> None:
        (regression.amend if self.is_amendment else regression.update)(self.arm, self.reward, weight)


class ArmScaler(Stored):
    """With `raw`, vectors and rewards pass unchanged: the papers assume that they are already scaled."""

    encoder: LinearEncoder = field(default_factory=LinearEncoder.empty)
    rewards: RewardScale = field(default_factory=RewardScale)
    most_terms: int = 1

    def arms(self, offer: Offer, costs: Array | None = None, *, raw: bool) -> Arms:
        description, payoffs = offer.description, offer.payoffs
        if raw and description.raw_rows is not None:
            design = _unscaled(description.raw_rows)
        else:
            design = self._unit(self.encoder.encode(description).multiplied())
        rows, dimension = _geometry(description, len(design.born))
        centre, unit = (
            (0.0, 1.0) if raw else (self.rewards.mean, self.rewards.deviation or abs(self.rewards.mean) or 1)
        )
        if payoffs is None:
            return Arms(design, rows, dimension, offer.region, centre, unit, 1.0, costs)
        gain = payoffs / (largest := payoffs.max() or 1)
        points = None if rows is None else gain[:, None] * np.column_stack([np.ones(len(rows)), rows])
        return Arms(
            design,
            points,
            dimension,
            offer.region,
            centre,
            unit,
            gain,
            None if costs is None else costs / largest,
        )

    def learn(self, choice: Choice, reward: float, *, raw: bool, spells: int = 0) -> Example:
        """`spells` is the reward model's count of them."""
        if raw and choice.raw_row is not None:
            return Example(_unscaled(choice.raw_row), reward, reward)
        if raw:
            self.encoder.power_size = 1.0
        design = self.encoder.learn(choice)
        believed, mistaken = self.rewards.believe(reward, spells)
        if mistaken and not raw:
            self.encoder.renew(slice(None))
        self.encoder.select(design, (believed - self.rewards.mean) / (self.rewards.deviation or 1))
        # A later change in the arms' scale would bias every weight. Only the papers' bounds call for one.
        if raw or self.encoder.now <= SETTLING_ROUNDS:
            self.most_terms = max(self.most_terms, len(design.columns))
        if raw:
            return Example(self._unit(design), reward, reward)
        if believed > reward:
            # Cut short, a real loss would bend the fit for good. Unlearned, it is tried again, and recurs.
            design.values[:] = 0
        return Example(self._unit(design), believed, self.rewards.standardise(believed))

    def amend(self, choice: Choice, reward: float, before: float, *, raw: bool) -> Example:
        """The scale takes the new reward in too, since it may have seen nothing but zeros."""
        earlier = before if raw else self.rewards.recall(before)
        example = self.learn(choice, reward, raw=raw, spells=self.rewards.spells)
        return Example(example.arm, example.reward - earlier, 0.0, is_amendment=True)

    def _unit(self, design: Design) -> Design:
        design.values /= math.sqrt(self.most_terms)
        design.novelty /= self.most_terms
        return design


def _geometry(description: Description, columns: int) -> tuple[Array | None, int]:
    """The arms' `points`, and their dimension in a design with so many `columns`."""
    match description:
        case Named(ids):
            return None, max(columns, len(ids))
        case Vectors(rows):
            return rows, rows.shape[1]
        case Powers(points, low, high, degree):
            return Frame(low, high).basis(points, degree), max(columns, degree + 1)


def _unscaled(rows: Array) -> Design:
    if np.abs(rows).max() > MAX_UNSCALED:
        raise InvalidInput(
            "`theory` constants expect vectors of length at most 1, and refuse `features` beyond "
            f"{MAX_UNSCALED}. Scale them, or use `practical`."
        )
    count, length = rows.shape
    return Design(np.arange(length), rows, np.zeros(count), np.ones(length, np.int64))
