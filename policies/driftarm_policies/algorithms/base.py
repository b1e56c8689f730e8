"""What a policy is: settings, and three functions of a state that is kept elsewhere."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from msgspec import Struct
from pydantic import Field

from driftarm_policies.algorithms.linear.arms import Arms, Example
from driftarm_policies.algorithms.restarts import AnyRestart
from driftarm_policies.algorithms.restarts.base import Block
from driftarm_policies.algorithms.restarts.schedules import Never
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import Standing
from driftarm_policies.api.settings import Settings
from driftarm_policies.arrays import Array
from driftarm_policies.maths.regions import Corners, Points
from driftarm_policies.model.reward_model import Forecast
from driftarm_policies.offers.advice import Advice
from driftarm_policies.offers.offer import Offer

State = TypeVar("State")
Distribution = Array | Points | Corners  # over an offer's actions, or else over its region


class Attribution(Struct, array_like=True, frozen=True, gc=False):
    """Which part of a policy made a decision. It is kept because the policy's state moves on meanwhile."""

    part: int | None = None  # the stage or base that chose
    share: float = 1.0  # that part's probability
    weight: float = 1.0  # the weight of the reward in a regression


NO_ATTRIBUTION = Attribution()


class Component(Struct, gc=False):
    """One distribution of a mixture."""

    distribution: Distribution
    weight: float = 1.0
    attribution: Attribution | None = NO_ATTRIBUTION
    worth: Array | None = None  # what the policy expects of each action, if it knows


class ExpertRound(Struct, array_like=True, gc=False):
    """The advice behind a decision, and the bounds by which its reward is scaled to between 0 and 1."""

    advice: Advice
    chosen: int
    low: float
    high: float
    stake: float  # the largest payoff on offer, or else 1


@dataclass(slots=True)
class PolicyInput:
    """All that a policy may consult to decide. `forecast` and `arms` are computed only if they are called."""

    offer: Offer
    costs: Array | None  # to be taken from each action's worth
    block: Block
    forecast: Callable[[], Forecast | None]
    arms: Callable[[], Arms]
    is_frozen: bool  # so that nothing will be learned from the decision


@dataclass(slots=True)
class Feedback:
    """All that a policy may consult to learn from one decision. Call `example` once at most.

    If the decision has been learned before, this amends it: the rewards are then what has been added since.
    """

    is_amendment: bool
    earned: float  # the reward, times any payoff
    probability: float
    expert_round: ExpertRound | None
    attribution: Attribution | None  # None if the floor under the probabilities chose, not the policy
    late: bool  # the block of the decision has ended
    delay: int  # the rewards learned since the decision
    block: Block
    example: Callable[[], Example]


class Policy(Settings, Generic[State]):
    """`State` must be a `Stored` structure of plain values and arrays: that is all a snapshot needs."""

    decides_by_model: ClassVar[bool] = False  # if so, a restart clears the reward model too
    takes_compact_sets: ClassVar[bool] = False
    reward_range: ClassVar[tuple[float, float] | None] = None  # unless the configuration has one

    kind: str
    restart: AnyRestart = Never()
    constants: Literal["practical", "theory"] = Field(
        "practical",
        description="`theory` is the paper unchanged. `practical` is tuned, and takes data of any scale.",
    )

    @abstractmethod
    def start(self) -> State:
        """The state at the start of a block."""

    @abstractmethod
    def distribution(self, state: State, given: PolicyInput) -> list[Component]:
        """The mixture to draw an action from. This must not change `state`."""

    @abstractmethod
    def learn(self, state: State, feedback: Feedback) -> None:
        """Fold one reward into `state`."""

    def check(self, offer: Offer) -> None:
        """Refuse what this policy cannot use."""
        if offer.advice:
            raise InvalidInput(f"`advice` is for `exp4` and `elimination`, and this policy is `{self.kind}`.")
        if offer.form == "compact" and not self.takes_compact_sets:
            raise InvalidInput(
                f"The only `action_set` that `{self.kind}` takes is an interval with a `step`. "
                "Send that, or use `corral` or `squarecb`."
            )

    def uniform_share(self, offer: Offer, rewards: int) -> float:
        """Of such decisions, after so many rewards in all."""
        return 0.0

    def standings(self, state: State, block: Block) -> dict[str, Standing] | None:
        """Each expert's, if the policy has experts."""
        return None

    def block_factor(self, actions: int, dimension: int) -> float:
        """The best block length for T rounds and path length P, divided by (T / P)^(2/3)."""
        return float(dimension ** (1 / 3))

    def state_meaning(self) -> dict[str, object]:
        """The settings that cannot change without losing what was learned."""
        return {"kind": self.kind, "constants": self.constants}

    @property
    def theory(self) -> bool:
        return self.constants == "theory"
