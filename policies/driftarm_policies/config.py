"""A bandit's configuration. `{}` is a complete one."""

import math
from functools import cached_property
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from driftarm_policies.algorithms import AnyPolicy, DefaultPolicy
from driftarm_policies.api.errors import Conflict, InvalidInput
from driftarm_policies.api.limits import MAX_PARTITIONS
from driftarm_policies.api.settings import RewardRules, RolloutSettings, Settings
from driftarm_policies.join.record import Rules
from driftarm_policies.offers.offer import Offer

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
    log_days: float | None = Field(
        None,
        gt=0,
        le=36_500,
        description="How long the log keeps a request. Null leaves only `log_megabytes`.",
    )
    rollout: RolloutSettings = RolloutSettings()
    sticky_seconds: float = Field(
        1800, ge=0, le=366 * 86_400, description="How long a `sticky` key keeps its action."
    )
    checkpoints: int = Field(8, ge=0, le=64, description="How many checkpoints are kept.")
    partitions: int = Field(
        1,
        ge=1,
        le=MAX_PARTITIONS,
        description="Over how many slots of Redis Cluster its decisions are spread.",
    )
    frozen: bool = Field(False, description="If true, rewards are counted, and nothing is learned from them.")

    @classmethod
    def parse(cls, fields: Any) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problems = (f"`{'.'.join(map(str, e['loc'])) or '$'}`: {e['msg']}." for e in error.errors()[:5])
            raise InvalidInput(" ".join(problems), code="invalid_config") from None

    def as_stored(self) -> dict[str, Any]:
        """Only the keys that were set, so that the others follow their defaults from release to release."""
        fields = self.model_dump(mode="json", exclude_unset=True)
        # The kind says how to read the snapshot, so it must not follow a change of the default policy.
        return fields | {"policy": {"kind": self.policy.kind, **fields.get("policy", {})}}

    @cached_property
    def rules(self) -> Rules:
        """For an offer with no payoffs."""
        return Rules.of(self.rewards, self._range)

    def reward_bounds(self, offer: Offer) -> Bounds | None:
        """The range in which the reward for a decision on `offer` must lie, if any."""
        if offer.payoffs is None:
            return self._range
        # Each event is a conversion. Only `range` allows more, which is then a quantity.
        worths = [event.worth for event in self.rewards.events.values()] or [1.0]
        least, most = (math.fsum(limit(worth, 0) for worth in worths) for limit in (min, max))
        most = max(self.rewards.range[1], most) if self.rewards.range else most
        if not least <= (self.rewards.default_reward or 0) <= most:
            raise InvalidInput(
                f"With `payoff`, rewards are conversions: `default_reward` must be {least:g} to {most:g}."
            )
        return least, most

    def incompatible_with(self, old: Self) -> list[str]:
        """The changed settings that make a snapshot that was learned under `old` unusable."""
        before = old.policy.state_meaning()
        return [f"`policy.{k}`" for k, value in self.policy.state_meaning().items() if before.get(k) != value]

    @property
    def _range(self) -> Bounds | None:
        if chosen := self.rewards.range:
            return chosen[0], chosen[1]
        return self.policy.reward_range

    @model_validator(mode="after")
    def _check_silence(self) -> Self:
        silence, bounds = self.rewards.default_reward, self._range
        if bounds and silence is not None and not bounds[0] <= silence <= bounds[1]:
            raise ValueError(f"silence earns {silence:g}; set a `default_reward` inside `rewards.range`")
        return self

    @model_validator(mode="after")
    def _check_guardrails(self) -> Self:
        for event in self.rollout.guardrails:
            if event not in self.rewards.events:
                raise ValueError(f"the guardrail {event!r} is not one of the `rewards.events`")
        return self


def reset_required(settings: list[str], bandit: str, remedy: str) -> Conflict:
    return Conflict(
        f"Changing {' and '.join(settings)} loses what {bandit} has learned, and its open decisions. "
        f"{remedy} to accept that.",
        code="reset_required",
    )
