"""A bandit in your own process, with the service's configuration, policies and rules."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from driftarm_policies.config import BanditConfig
from driftarm_policies.engine import deciding, learning
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.engine.ticket import Ticket
from driftarm_policies.local.catalogue import Catalogue
from driftarm_policies.local.join import Join, Record
from driftarm_policies.local.saving import SavedBandit, Totals, read_bandit, write_bandit
from driftarm_policies.protocol.catalogue import fingerprint_as_sent, with_stored
from driftarm_policies.protocol.messages import (
    Action,
    ActivateRequest,
    DecideRequest,
    Decision,
    Receipt,
    RewardRequest,
    Stats,
    from_python,
)
from driftarm_policies.protocol.offer import check_vector_length
from driftarm_policies.protocol.reading import read_offer
from driftarm_policies.protocol.values import ActionValue
from driftarm_policies.storage.snapshots import dump_snapshot, load_snapshot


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
        self._totals = Totals(id_prefix=self._rng.bytes(4).hex())
        self._catalogue = Catalogue(None)

    def decide(
        self,
        *,
        actions: Sequence[str | Mapping[str, Any]] | None = None,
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
        decision_id = request.id or f"{self._totals.id_prefix}-{self._totals.decisions}"
        if self._catalogue.in_use:  # a retry must be answered even if its actions have been deleted
            offer, fingerprint = None, fingerprint_as_sent(request)
        else:
            offer = read_offer(request)
            fingerprint = offer.fingerprint(deferred=request.deferred)
        now = self._now()

        draw = self._join.repeat(decision_id, fingerprint, now)
        if draw is None:
            offer = offer or read_offer(with_stored(request, self._catalogue.flat))
            vector_length = check_vector_length(offer.vector_length, self._totals.vector_length)
            bounds, deadline = self._config.reward_bounds(offer), now + self._config.rewards.window_seconds
            draw, ticket = deciding.decide(self._config, self._snapshot, offer, self._rng)
            self._join.add(decision_id, Record(fingerprint, draw, ticket, bounds, deadline, not deferred))
            self._totals.decisions += 1
            self._totals.vector_length = vector_length
        return draw.decision(decision_id, recorded=True)

    def reward(
        self, id: str, reward: float, *, reward_id: str | None = None, action: ActionValue | None = None
    ) -> Receipt:
        """Report an outcome. It is learned at once, unless the rules wait for the window to close."""
        fields = {"id": id, "reward": reward, "reward_id": reward_id, "action": action}
        receipt = self._join.reward(from_python(fields, RewardRequest), self._now())
        self._totals.rewards += receipt == "accepted"
        return receipt

    def activate(self, id: str) -> Receipt:
        """Say that a deferred decision's action was shown."""
        return self._join.activate(from_python({"id": id}, ActivateRequest).id, self._now())

    def put_actions(self, actions: Sequence[Mapping[str, Any]]) -> None:
        """Add actions to the catalogue, or replace them by id. `decide` can then offer them by id alone."""
        self._catalogue.put(from_python({"actions": actions}, dict[str, list[Action]])["actions"])

    def delete_action(self, id: str) -> None:
        self._catalogue.delete(id)

    def restart(self) -> None:
        """Start the policy afresh. Open decisions still take their rewards."""
        self._now()
        learning.restart(self._config.policy, self._snapshot, "manual", self._totals.progress)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the configuration, catalogue, what was learned, the stats and open decisions to one file."""
        records, generator = self._join.records(self._now()), json.dumps(self._rng.bit_generator.state)
        config, snapshot = self._config.model_dump(), dump_snapshot(self._snapshot)
        actions = self._catalogue.packed if self._catalogue.in_use else None
        write_bandit(Path(path), SavedBandit(config, snapshot, self._totals, records, generator, actions))

    @classmethod
    def load(cls, path: str | PathLike[str], *, clock: Callable[[], float] = time.monotonic) -> Self:
        """A bandit that goes on where the saved one stopped. Each window has the time that it had left."""
        saved, now = read_bandit(Path(path)), clock()
        bandit = cls(saved.config, clock=clock)
        bandit._snapshot, bandit._totals = load_snapshot(saved.snapshot, bandit._config.policy), saved.totals
        bandit._rng.bit_generator.state = json.loads(saved.generator)
        bandit._catalogue = Catalogue(saved.actions)
        for decision_id, record in saved.records.items():
            record.deadline += now
            bandit._join.add(decision_id, record)
        return bandit

    @property
    def stats(self) -> Stats:
        self._now()
        return Stats(
            decisions=self._totals.decisions,
            rewards=self._totals.rewards,
            learned=self._totals.progress.learned,
            reward_sum=self._totals.progress.reward_sum,
            restarts=sum(self._totals.progress.restarts.values()),
            estimated_regret=self._totals.progress.estimated_regret,
            experts=self._snapshot.status(self._config.policy).experts,
        )

    def _now(self) -> float:
        """Read the clock, and learn from the windows that have closed since."""
        now = self._clock()
        self._join.close_windows(now)
        return now

    def _learn(self, ticket: Ticket, reward: float) -> None:
        learning.learn(self._config.policy, self._snapshot, ticket, reward, self._totals.progress)
