"""The one interface of the reward model's members.

A member predicts a target `y` for an action in a context. Under the probit link `y` is 0 or 1, and otherwise
it is a number of about unit size.

Members work on batches, since a call into compiled code costs about as much as one example does. They still
learn a batch's examples one after another, so each is forecast by all that came before it.

A target can be amended, when a reward comes after its decision was learned. A member then takes the step that
the new target calls for, less the step that the old one does. So it counts no second observation. Nor is
that evidence of a change: it tells of the past, and a run of amendments would look like one.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from msgspec import Struct

from driftarm_policies.arrays import Array, Indices, no_indices, no_values
from driftarm_policies.model.changes import Alarm
from driftarm_policies.model.features.entries import Entries
from driftarm_policies.offers.forms import Choice, Description

MEAN, DEVIATION, EXPLORATION_STD = range(3)  # the rows of a forecast, which has a column for each action

# The columns of a batch's targets. `PLACE` is the example's among those played. `Y` is NaN to take an earlier
# target back, and `BEFORE` is that earlier one, or NaN if there was none. The example stands for `WEIGHT`
# like it, which is more than 1 only for a zero that was sampled.
PLACE, Y, BEFORE, WEIGHT = range(4)

_NO_IDS, _NO_POINT, _NO_POINTS = no_indices(), no_values(), np.zeros((0, 0))


class Rewarded(Struct, gc=False):
    """The reward for one of `offered` actions.

    It takes the place of any that was learned `before` for this decision. None takes that back.
    """

    choice: Choice
    reward: float | None
    offered: int
    before: float | None = None
    weight: int = 1


class Inputs(Struct, kw_only=True, gc=False):
    """A batch's features, read once for all the members."""

    ids: Indices = _NO_IDS  # the hash of each action's, if they have any
    entries: Entries | None = None  # unless the actions are vectors
    few_ids: bool = True  # whether much the same ids are always offered, so that each can be learned apart
    spread: float = 0.0  # if so, the total variance of the contexts' projections
    has_numbers: bool = False  # whether a context has any, or an embedding


class Offered(Inputs):
    description: Description  # of vectors, all the batch's; and otherwise its first offer
    point: Array = _NO_POINT  # the context's projection. An offer that has one is a batch by itself.


class Played(Inputs):
    choices: Sequence[Choice] = ()  # an example that is replayed has only its entries
    points: Array = _NO_POINTS  # each context's projection


class Member(Protocol):
    def forecast(self, offered: Offered) -> Array:
        """The mean of `y` for each action, the deviation of that mean, and the deviation to explore by."""

    def learn(self, played: Played, targets: Array, means: Array) -> Alarm:
        """Fills in the mean that each target had been forecast. Returns any sign of a change."""

    def age(self) -> None:
        """Trust the past less, since another member has seen the world change."""
