"""What other policies would have earned on a log, in one pass and bounded memory.

A configuration is scored on each decision before it learns from it, and so is the reward model behind the
doubly robust estimate. Neither ever sees a reward that it is judged on.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from driftarm.offline.differences import Difference, PairedScores
from driftarm.offline.dsjson import weight_of
from driftarm.offline.estimators import FIRST_MOMENTS, SUMS, Result, summarise, terms
from driftarm.runtime.errors import CommandError
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.values import action_key
from driftarm_policies.arrays import Array, uniform
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine import choosing, learning
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.offers.logged import LoggedDecision
from driftarm_policies.offers.offer import Offer

MAX_CONSTANTS = 10_000
# Every constant action has totals for each group, so later units join these by hash. With this many, an
# interval's width is known to about 5%, which is 1 / sqrt(2 x 200).
MAX_GROUPS = 200
NO_SUPPORT = 1e-6  # a logged probability below this might as well be 0
LEAST_PROBABILITY = 1e-100  # squared weights must stay finite


class Evaluation:
    def __init__(self, configs: Mapping[str, BanditConfig]) -> None:
        self._configs = configs
        self.snapshots = [first_snapshot(config.policy, 0) for config in configs.values()]
        self._rng = np.random.default_rng(0)
        self._names = [
            "Logged policy",
            *(f"Configuration {name}" for name in configs),
            "Uniform play",
            "Baseline",
        ]
        self._sums = np.zeros((len(self._names), SUMS))
        self._paired = PairedScores(2 * len(self._names))  # each policy's IPS, and then its doubly robust
        # A constant action plays uniformly where it is not offered, so it is kept as a difference from that.
        self._constants, self._rows = np.zeros((MAX_CONSTANTS + 1, SUMS)), dict[str, int]()
        self._groups = dict[str, int]()
        self._sums_by_group = np.zeros((len(self._names), MAX_GROUPS, 3))
        self._constants_by_group = np.zeros((MAX_CONSTANTS + 1, MAX_GROUPS, 3))
        self.count = self._with_baseline = self._displaced = self._withheld = 0
        self.has_slots = self.has_budgets = False
        self.clustered_by: set[str] = set()

    def add(self, logged: LoggedDecision) -> None:
        offer = logged.read_offer()
        if offer.region:
            raise InvalidInput("A continuous `action_set` cannot be evaluated. Give an interval a `step`.")
        if logged.probability is None:
            raise InvalidInput("It has no `probability`, and no estimate can be made without one.")
        if logged.probability < LEAST_PROBABILITY:
            raise InvalidInput(f"`probability` is below {LEAST_PROBABILITY:g}.")
        players = list(zip(self._configs.values(), self.snapshots, strict=True))
        offers = [_as_seen_by(config, offer) for config, _ in players]
        baseline = self._baseline_play(logged, offer)
        self.has_budgets = self.has_budgets or _draws_on_budgets(logged)
        self.has_slots |= bool(logged.slots)
        mixtures = [
            _rolled_out(config, choosing.probabilities(config, snapshot, seen), baseline)
            for (config, snapshot), seen in zip(players, offers, strict=True)
        ]
        policies = np.array([*mixtures, uniform(len(offer.actions))])
        self._score(logged, logged.probability, offer, policies, baseline)
        for (config, snapshot), seen in zip(players, offers, strict=True):
            ticket = choosing.logged_ticket(config, snapshot, seen, logged, self._rng)
            if not config.frozen:
                learning.learn(
                    config.policy, snapshot, [learning.Teaching(ticket, logged.reward)], learning.Progress()
                )

    def results(self) -> list[Result]:
        if not self.count:
            raise CommandError("The log has no decisions to learn from.")
        results = [
            self._result(name, self._sums[row], self._sums_by_group[row])
            for row, name in enumerate(self._scored)
        ]
        for result, config in zip(results[1:], self._configs.values(), strict=False):
            result.warnings += _caveats(config)
        if 0 < self._with_baseline < self.count:
            results[-1].warnings.append(
                f"{self.count - self._with_baseline:,} decisions have none, and are played as logged."
            )
        if self._withheld:
            results[-1].warnings.append(
                f"in {self._withheld:,} decisions its action was ineligible, so it gives nothing and earns 0."
            )
        if self._displaced:
            results[-1].warnings.append(
                f"in {self._displaced:,} slots the log had already shown its action, so it plays the first "
                "of its actions that is left. Its own pages may earn more or less than this."
            )
        constants = [
            self._result(
                f"Best constant action ({action})",
                self._sums[-2] + self._constants[row],
                self._sums_by_group[-2] + self._constants_by_group[row],
            )
            for action, row in self._rows.items()
        ]
        # Rank by the interval's lower end, since among many actions the highest estimate is mostly luck.
        return [
            *results,
            max(constants, key=lambda each: (not each.warnings, each.ips.value - each.ips.margin)),
        ]

    def differences(self) -> list[Difference]:
        """Each policy against the logged one, and then against any baseline."""
        names, robust, paired = self._scored, len(self._names), self._paired.difference
        pairs = [(row, 0) for row in range(1, len(names))]
        if self._with_baseline:
            pairs += [(row, len(names) - 1) for row in range(len(names) - 1)]
        return [
            Difference(names[i], names[j], paired(i, j), paired(robust + i, robust + j)) for i, j in pairs
        ]

    def _result(self, name: str, sums: Array, by_group: Array) -> Result:
        if not self.clustered_by:
            return summarise(name, sums, self._sums[0], None)
        groups = np.column_stack([self._sums_by_group[0, :, 0], by_group])[: len(self._groups)]
        return summarise(name, sums, self._sums[0], groups)

    @property
    def _scored(self) -> list[str]:
        return self._names if self._with_baseline else self._names[:-1]

    def _baseline_play(self, logged: LoggedDecision, offer: Offer) -> Array | None:
        """The baseline's probability of each action on offer. All are 0 if its own was ineligible."""
        if logged.baseline is None:
            return None
        wanted: Any = logged.baseline if logged.slots else [logged.baseline]
        own, play = wanted[logged.slot_number if logged.slots else 0], np.zeros(len(offer.actions))
        if found := offer.find(own):
            play[found[1]] = 1
        elif action_key(own) in (logged.ineligible or ()):
            self._withheld += 1
        else:
            self._displaced += 1
            play[next((found[1] for action in wanted if (found := offer.find(action))), 0)] = 1
        return play

    def _cluster(self, logged: LoggedDecision) -> str | None:
        if logged.unit is not None:
            self.clustered_by.add("unit")
            return f"unit {logged.unit}"
        if logged.slots and logged.id is not None:
            self.clustered_by.add("page")
            return f"page {logged.id}"
        return None

    def _group(self, cluster: str | None) -> int:
        cluster = cluster or f"decision {self.count}"
        if len(self._groups) < MAX_GROUPS:
            self._groups.setdefault(cluster, len(self._groups))
        return self._groups.get(cluster, xxh3_64_intdigest(cluster.encode()) % MAX_GROUPS)

    def _score(
        self,
        logged: LoggedDecision,
        probability: float,
        offer: Offer,
        policies: Array,
        baseline: Array | None,
    ) -> None:
        (_, chosen), count = logged.find_action(offer), len(offer.actions)
        payoffs = np.ones(count) if offer.payoffs is None else offer.payoffs
        forecast = self.snapshots[0].model.forecast(offer.description)
        earned, predicted = logged.reward * payoffs[chosen], payoffs * (forecast.mean if forecast else 0.0)
        plays = policies if baseline is None else np.vstack([baseline, policies])
        known = logged.probabilities_in(offer)
        # Where only the chosen action's probability is known, no other can have more than is left.
        at_most = known or [1.0 if i == chosen else 1 - probability for i in range(count)]
        unsupported, stands_for = np.array(at_most) < NO_SUPPORT, weight_of(logged)

        def scores(values: Array) -> Array:
            """The mean of the actions' values under each policy, and then under each constant action."""
            return np.concatenate([plays @ values, values])

        weights = scores(np.eye(1, count, chosen)[0] / probability)
        robust = scores(predicted) + weights * (earned - predicted[chosen])
        beyond = scores(unsupported.astype(np.float64))
        if baseline is None or baseline.any():
            added = terms(weights, earned, robust, beyond, stands_for)
        else:  # giving nothing is known to earn 0, so that part of a policy counts in full with no evidence
            whole = weights + np.maximum(1 - scores(np.ones(count)), 0)
            added = terms(whole, earned * weights / np.where(whole > 0, whole, 1), robust, beyond, stands_for)
        as_logged = terms(np.ones(1), earned, np.array([earned]), np.zeros(1), stands_for)
        # The logged policy is put last. Any baseline is first, and otherwise it plays as logged.
        named = [-1, *range(len(plays) - len(policies), len(plays)), -1 if baseline is None else 0]
        group = self._group(cluster := self._cluster(logged))
        self._sums += (scored := np.concatenate([added, as_logged])[named])
        self._sums_by_group[:, group] += scored[:, FIRST_MOMENTS]
        paired = [np.append(each, earned)[named] for each in (weights * earned, robust)]
        self._paired.add(np.concatenate(paired), cluster, stands_for)
        self._with_baseline += baseline is not None
        rows = [self._row(action_key(action)) for action in offer.actions]
        self._constants[rows] += (beyond_uniform := added[len(plays) :] - added[len(plays) - 1])
        self._constants_by_group[rows, group] += beyond_uniform[:, FIRST_MOMENTS]
        self.count += 1

    def _row(self, action: str) -> int:
        """Actions past the limit share the last row, which is never read."""
        if action not in self._rows and len(self._rows) < MAX_CONSTANTS:
            self._rows[action] = len(self._rows)
        return self._rows.get(action, MAX_CONSTANTS)


def _rolled_out(config: BanditConfig, masses: Array, baseline: Array | None) -> Array:
    """The marginal over the policy's share and the baseline's."""
    if not config.rollout.needs_baseline:
        return masses
    if baseline is None:
        raise InvalidInput(
            "It has no `baseline`, which a configuration with a `rollout` needs. Leave `rollout` out, or "
            "name a CSV file's column with --baseline."
        )
    return config.rollout.share * masses + (1 - config.rollout.share) * baseline


def _draws_on_budgets(logged: LoggedDecision) -> bool:
    return any(getattr(each, "budget", None) for each in (*(logged.actions or ()), logged.action_set))


def _caveats(config: BanditConfig) -> Iterator[str]:
    if config.frozen:
        yield "it is `frozen`, so it learns nothing from the log, and plays as a new bandit does."
    if config.rollout.max_loss is not None:
        yield f"`max_loss` acts on live results, so it is scored at its full share, {config.rollout.share:g}."
    if names := ", ".join(map(repr, config.rollout.guardrails)):
        yield (
            f"its guardrails on {names} act on live results, and are not replayed, so it is scored at its "
            f"full share, {config.rollout.share:g}."
        )
    if config.rewards != BanditConfig().rewards:
        yield "its `rewards` rules are not replayed: each decision keeps the reward that was logged."


def _as_seen_by(config: BanditConfig, offer: Offer) -> Offer:
    """The offer without its advice if the policy has no experts, since such a policy refuses advice."""
    if offer.advice and not hasattr(config.policy, "experts"):
        return Offer(offer.actions, offer.description, offer.payoffs, offer.form)
    return offer
