"""What other policies would have earned on a log, in one pass and bounded memory.

A configuration is scored on each decision before it learns from it, and so is the reward model behind the
doubly robust estimate. Neither ever sees a reward that it is judged on.
"""

from collections.abc import Mapping

import numpy as np

from driftarm.errors import CommandError
from driftarm.offline.dsjson import weight_of
from driftarm.offline.estimators import SUMS, Result, summarise, terms
from driftarm_policies.arrays import Array, uniform
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine import deciding, learning
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.logged import LoggedDecision
from driftarm_policies.protocol.offer import Offer
from driftarm_policies.protocol.reading import read_offer
from driftarm_policies.protocol.values import action_key

MAX_CONSTANTS = 10_000
NO_SUPPORT = 1e-6  # a logged probability below this might as well be 0
LEAST_PROBABILITY = 1e-100  # squared weights must stay finite


class Evaluation:
    def __init__(self, configs: Mapping[str, BanditConfig]) -> None:
        self._configs = configs
        self.snapshots = [first_snapshot(config.policy, 0) for config in configs.values()]
        self._rng = np.random.default_rng(0)
        self._sums = np.zeros((len(configs) + 2, SUMS))  # the logged policy, the configurations, uniform play
        # A constant action plays uniformly where it is not offered, so it is kept as a difference from that.
        self._constants, self._rows = np.zeros((MAX_CONSTANTS + 1, SUMS)), dict[str, int]()
        self.count = 0

    def add(self, logged: LoggedDecision) -> None:
        offer = read_offer(logged)
        if offer.region:
            raise InvalidInput("A continuous `action_set` cannot be evaluated. Give an interval a `step`.")
        if logged.probability is None:
            raise InvalidInput("It has no `probability`, and no estimate can be made without one.")
        if logged.probability < LEAST_PROBABILITY:
            raise InvalidInput(f"`probability` is below {LEAST_PROBABILITY:g}.")
        players = list(zip(self._configs.values(), self.snapshots, strict=True))
        offers = [_as_seen_by(config, offer) for config, _ in players]
        mixtures = [
            deciding.probabilities(*player, seen) for player, seen in zip(players, offers, strict=True)
        ]
        self._score(logged, logged.probability, offer, np.array([*mixtures, uniform(len(offer.actions))]))
        for (config, snapshot), seen in zip(players, offers, strict=True):
            ticket = deciding.logged_ticket(config, snapshot, seen, logged, self._rng)
            learning.learn(config.policy, snapshot, ticket, logged.reward, learning.Progress())

    def results(self) -> list[Result]:
        if not self.count:
            raise CommandError("The log has no decisions to learn from.")
        names = ["Logged policy", *(f"Configuration {name}" for name in self._configs), "Uniform play"]
        results = [summarise(name, sums, self._sums[0]) for name, sums in zip(names, self._sums, strict=True)]
        constants = [
            summarise(
                f"Best constant action ({action})", self._sums[-1] + self._constants[row], self._sums[0]
            )
            for action, row in self._rows.items()
        ]
        # Rank by the interval's lower end, since among many actions the highest estimate is mostly luck.
        return [
            *results,
            max(constants, key=lambda each: (not each.warnings, each.ips.value - each.ips.margin)),
        ]

    def _score(self, logged: LoggedDecision, probability: float, offer: Offer, policies: Array) -> None:
        (_, chosen), count = logged.find_action(offer), len(offer.actions)
        payoffs = np.ones(count) if offer.payoffs is None else offer.payoffs
        forecast = self.snapshots[0].model.forecast(offer.description)
        earned, predicted = logged.reward * payoffs[chosen], payoffs * (forecast.mean if forecast else 0.0)
        if logged.probabilities and len(logged.probabilities) != count:
            raise InvalidInput(f"There are {count} actions, but {len(logged.probabilities)} `probabilities`.")
        # Where only the chosen action's probability is known, no other can have more than is left.
        at_most = logged.probabilities or [1.0 if i == chosen else 1 - probability for i in range(count)]
        unsupported, stands_for = np.array(at_most) < NO_SUPPORT, weight_of(logged)

        def scores(values: Array) -> Array:
            """The mean of the actions' values under each policy, and then under each constant action."""
            return np.concatenate([policies @ values, values])

        weights = scores(np.eye(1, count, chosen)[0] / probability)
        robust = scores(predicted) + weights * (earned - predicted[chosen])
        added = terms(weights, earned, robust, scores(unsupported.astype(np.float64)), stands_for)
        self._sums[0] += terms(np.ones(1), earned, np.array([earned]), np.zeros(1), stands_for)[0]
        self._sums[1:] += added[: len(policies)]
        rows = [self._row(action_key(action)) for action in offer.actions]
        self._constants[rows] += added[len(policies) :] - added[len(policies) - 1]
        self.count += 1

    def _row(self, action: str) -> int:
        """Actions past the limit share the last row, which is never read."""
        if action not in self._rows and len(self._rows) < MAX_CONSTANTS:
            self._rows[action] = len(self._rows)
        return self._rows.get(action, MAX_CONSTANTS)


def _as_seen_by(config: BanditConfig, offer: Offer) -> Offer:
    """The offer without its advice if the policy has no experts, since such a policy refuses advice."""
    if offer.advice and not hasattr(config.policy, "experts"):
        return Offer(offer.actions, offer.description, offer.payoffs, offer.form)
    return offer
