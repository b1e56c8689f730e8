"""The one interface of the reward model's members.

A member predicts a target `y` for an action in a context. Under the probit link `y` is 0 or 1, and otherwise
it is a number of about unit size.

A target can be amended, when a reward comes after its decision was learned. A member then takes the step that
the new target calls for, less the step that the old one does. So it counts no second observation. Nor is
that evidence of a change: it tells of the past, and a run of amendments would look like one.
"""

import math
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from driftarm_policies.arrays import Array, Indices, no_indices, no_values
from driftarm_policies.model.changes import Alarm
from driftarm_policies.model.features.entries import Entries
from driftarm_policies.offers.forms import Choice, Description

MEAN, DEVIATION, EXPLORATION_STD = range(3)  # the rows of a forecast, which has a column for each action


class Target(NamedTuple):
    y: float  # NaN to take the earlier one back
    before: float = math.nan  # what was learned earlier for this decision, if anything

    @property
    def is_amendment(self) -> bool:
        return not math.isnan(self.before)


class Inputs(Struct, kw_only=True, gc=False):
    """The features, read once for all the members."""

    ids: Indices = field(default_factory=no_indices)  # their hashes, if the actions have any
    entries: Entries | None = None  # unless the actions are vectors
    few_ids: bool = True  # whether much the same ids are always offered, so that each can be learned apart
    point: Array = field(default_factory=no_values)  # if so, the context's projection
    spread: float = 0.0  # the total variance of such points
    has_numbers: bool = False  # whether the context has any, or an embedding


class Offered(Inputs):
    description: Description


class Played(Inputs):
    choice: Choice | None = None  # an example that is replayed has only its entries


class Member(Protocol):
    def forecast(self, offered: Offered) -> Array:
        """The mean of `y` for each action, the deviation of that mean, and the deviation to explore by."""

    def learn(self, played: Played, target: Target) -> tuple[float, Alarm | None]:
        """Returns the mean that had been forecast, and any sign that the world has changed."""

    def age(self) -> None:
        """Trust the past less, since another member has seen the world change."""
