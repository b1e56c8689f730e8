"""A bandit's configuration. `{}` is a complete one."""

from typing import Any, Self

from pydantic import Field, ValidationError

from driftarm_policies.algorithms import AnyPolicy, DefaultPolicy
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.offer import Offer
from driftarm_policies.protocol.settings import RewardRules, Settings

Bounds = tuple[float, float]


class BanditConfig(Settings):
    policy: AnyPolicy = DefaultPolicy()
    min_probability: float = Field(0.0, ge=0, le=1)
    """A floor on each offered action's probability, capped at uniform."""
    rewards: RewardRules = RewardRules()

    @classmethod
    def parse(cls, fields: Any) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problems = (f"`{'.'.join(map(str, e['loc'])) or '$'}`: {e['msg']}." for e in error.errors()[:5])
            raise InvalidInput(" ".join(problems), code="invalid_config") from None

    def reward_bounds(self, offer: Offer) -> Bounds | None:
        """The range in which the reward for a decision on `offer` must lie, if any."""
        if offer.payoffs is None:
            return (self.rewards.range[0], self.rewards.range[1]) if self.rewards.range else None
        if not 0 <= (self.rewards.silence or 0) <= 1:
            raise InvalidInput("With `payoff`, rewards are conversions: `default_reward` must be 0 to 1.")
        return (0.0, 1.0)
