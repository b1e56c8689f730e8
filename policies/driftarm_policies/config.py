"""A bandit's configuration. `{}` is a complete one."""

from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from driftarm_policies.algorithms import AnyPolicy, DefaultPolicy
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.offer import Offer
from driftarm_policies.protocol.settings import RewardRules, Settings

Bounds = tuple[float, float]


class BanditConfig(Settings):
    policy: AnyPolicy = DefaultPolicy()
    min_probability: float = Field(
        0.0, ge=0, le=1, description="A floor on each offered action's probability, capped at uniform."
    )
    rewards: RewardRules = RewardRules()
    log_megabytes: float = Field(
        64,
        ge=0,
        le=100_000,
        description="How much of the latest requests and outcomes the service keeps, for export.",
    )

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
            return self._range
        if not 0 <= (self.rewards.silence or 0) <= 1:
            raise InvalidInput("With `payoff`, rewards are conversions: `default_reward` must be 0 to 1.")
        return (0.0, 1.0)

    @property
    def _range(self) -> Bounds | None:
        chosen = self.rewards.range
        return (chosen[0], chosen[1]) if chosen else self.policy.reward_range

    @model_validator(mode="after")
    def _check_silence(self) -> Self:
        silence, bounds = self.rewards.silence, self._range
        if bounds and silence is not None and not bounds[0] <= silence <= bounds[1]:
            raise ValueError(f"silence earns {silence:g}; set a `default_reward` inside `rewards.range`")
        return self
