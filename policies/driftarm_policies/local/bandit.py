"""A bandit in your own process, with the service's configuration, policies and rules."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from driftarm_policies.config import BanditConfig
from driftarm_policies.engine import deciding, learning
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.engine.ticket import Ticket
from driftarm_policies.local.join import Join, Record
from driftarm_policies.protocol.messages import (
    ActivateRequest,
    DecideRequest,
    Decision,
    Receipt,
    RewardRequest,
    Stats,
    from_python,
)
from driftarm_policies.protocol.offer import wrong_vector_length
from driftarm_policies.protocol.reading import read_offer
from driftarm_policies.protocol.values import ActionValue


class Bandit:
    """`config` is the body of `PUT /bandits/{name}`, and `clock` gives seconds, for the reward windows.

    Bad input raises `ValueError` and changes nothing. An instance is not safe to share between threads.

    >>> bandit = Bandit(seed=0)
    >>> decision = bandit.decide(actions=[{"id": "a"}, {"id": "b"}], context={"device": "mobile"})
    >>> decision.probabilities
    [0.5, 0.5]
    >>> bandit.reward(decision.id, 1.0)
    'accepted'
    """

    def __init__(
        self,
        config: Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._config = BanditConfig.parse({} if config is None else config)
        # A stream of its own, so that a simulation with the same seed is not correlated with the draws.
        [self._rng] = np.random.default_rng(seed).spawn(1)
        self._snapshot = first_snapshot(self._config.policy, int(self._rng.integers(2**63)))
        self._clock = clock
        self._join = Join(self._config.rewards, self._learn)
        self._progress = learning.Progress()
        self._id_prefix = self._rng.bytes(4).hex()
        self._decisions = self._rewards = self._vector_length = 0

    def decide(
        self,
        *,
        actions: Sequence[Mapping[str, Any]] | None = None,
        action_set: Mapping[str, Any] | None = None,
        payoff: Literal["action"] | None = None,
        advice: Mapping[str, str | Mapping[str, float]] | None = None,
        context: Mapping[str, Any] | None = None,
        id: str | None = None,
        deferred: bool = False,
    ) -> Decision:
        """Choose an action. The arguments are the fields of `POST /decide`."""
        fields = {"actions": actions, "action_set": action_set, "payoff": payoff, "advice": advice}
        request = from_python(fields | {"context": context, "id": id, "deferred": deferred}, DecideRequest)
        offer = read_offer(request)
        if offer.vector_length and self._vector_length not in (0, offer.vector_length):
            raise wrong_vector_length(offer.vector_length, self._vector_length)
        decision_id = request.id or f"{self._id_prefix}-{self._decisions}"
        fingerprint, now = offer.fingerprint(deferred=request.deferred), self._now()

        draw = self._join.repeat(decision_id, fingerprint, now)
        if draw is None:
            bounds, deadline = self._config.reward_bounds(offer), now + self._config.rewards.window_seconds
            draw, ticket = deciding.decide(self._config, self._snapshot, offer, self._rng)
            self._join.add(decision_id, Record(fingerprint, draw, ticket, bounds, deadline, not deferred))
            self._decisions += 1
            self._vector_length = self._vector_length or offer.vector_length
        return draw.decision(decision_id, recorded=True)

    def reward(
        self, id: str, reward: float, *, reward_id: str | None = None, action: ActionValue | None = None
    ) -> Receipt:
        """Report an outcome. It is learned at once, unless the rules wait for the window to close."""
        fields = {"id": id, "reward": reward, "reward_id": reward_id, "action": action}
        receipt = self._join.reward(from_python(fields, RewardRequest), self._now())
        self._rewards += receipt == "accepted"
        return receipt

    def activate(self, id: str) -> Receipt:
        """Say that a deferred decision's action was shown."""
        return self._join.activate(from_python({"id": id}, ActivateRequest).id, self._now())

    def restart(self) -> None:
        """Start the policy afresh. Pending decisions still take their rewards."""
        self._now()
        learning.restart(self._config.policy, self._snapshot, "manual", self._progress)

    @property
    def stats(self) -> Stats:
        self._now()
        return Stats(
            decisions=self._decisions,
            rewards=self._rewards,
            learned=self._progress.learned,
            reward_sum=self._progress.reward_sum,
            restarts=self._progress.restarts.total(),
            estimated_regret=self._progress.estimated_regret,
            experts=self._snapshot.status(self._config.policy).experts,
        )

    def _now(self) -> float:
        """Read the clock, and learn from the windows that have closed since."""
        now = self._clock()
        self._join.close_windows(now)
        return now

    def _learn(self, ticket: Ticket, reward: float) -> None:
        learning.learn(self._config.policy, self._snapshot, ticket, reward, self._progress)
