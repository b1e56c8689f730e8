"""Learning: fold a ticket and its reward into a snapshot, and restart the policy when its block ends."""

import math
from typing import Any, get_args

import numpy as np
from msgspec import Struct, field

from driftarm_policies.algorithms.base import Feedback, Policy
from driftarm_policies.algorithms.linear.arms import Example
from driftarm_policies.algorithms.restarts.base import Block, Restart, RestartReason, RestartSignal
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.join.delays import Traffic
from driftarm_policies.join.lesson import Lesson
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.model.regret import RegretEstimate, SampledOffer, estimate_regret


class Progress(Struct):
    """What some learning adds to a bandit's stats."""

    learned: int = 0
    reward_sum: float = 0.0
    losses: float = 0.0  # the negative terms of that sum, negated
    estimated_regret: float = 0.0
    appraised: float = 0.0  # the decisions that the sampled offers stand for
    explored: float = 0.0  # those of them that went to an action not thought best
    late: int = 0  # rewards that came after their block had ended
    set_aside: int = 0
    thinned: int = 0  # rewards that were counted and not learned, since their unit had had its say
    restarts: dict[RestartReason, int] = field(
        default_factory=lambda: dict.fromkeys(get_args(RestartReason), 0)
    )

    def count(self, lesson: Lesson) -> None:
        earned = lesson.ticket.earned(lesson.change)
        if not math.isfinite(earned):
            raise FloatingPointError("a reward is not a number")
        self.learned += lesson.count
        self.reward_sum += earned
        self.losses += max(-earned, 0.0)


def take_lesson(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    lesson: Lesson,
    traffic: Traffic,
    progress: Progress,
    *,
    learns: bool = True,
) -> None:
    """Count a decision's reward, and unless the bandit is frozen, learn from it."""
    ticket, reward, before = lesson.ticket, lesson.reward, lesson.before
    progress.count(lesson)
    snapshot.delays.take(lesson, config.rules.window, traffic)
    if lesson.trial_total is not None:
        reward, before = lesson.trial_total + lesson.change, lesson.trial_total
    if not learns or config.frozen or reward == before:
        return
    units, unit = snapshot.counters.units, ticket.unit or 0
    if units.admits(unit) if before is None else units.admits_amendment(unit):
        learn(config.policy, snapshot, ticket, reward, progress, before)
    else:
        progress.thinned += 1


def learn(
    policy: Policy[Any],
    snapshot: Snapshot[Any],
    ticket: Ticket,
    reward: float | None,
    progress: Progress,
    before: float | None = None,
) -> None:
    """The reward takes the place of any that was learned `before`. Only the model can take one back."""
    if reward is None:
        snapshot.model.learn(ticket.choice, None, ticket.offered, before)
        snapshot.counters.version += 1
        return
    counters = snapshot.counters
    # A reward whose block has ended goes to the current one. A busy bandit's window can be longer than a
    # whole block, so dropping such rewards would learn nothing.
    late = ticket.block != counters.block.number

    def example() -> Example:
        if before is None:
            return snapshot.scaler.learn(
                ticket.choice, reward, raw=policy.theory, spells=snapshot.model.spells
            )
        return snapshot.scaler.amend(ticket.choice, reward, before, raw=policy.theory)

    earned, block = ticket.earned(reward - (before or 0.0)), counters.block
    estimate = None
    if ticket.sampled_offer and before is None:
        estimate = _estimate_regret(snapshot, ticket.sampled_offer, progress)
        snapshot.model.note_offer(ticket.sampled_offer.offer.description)
    is_silence_coming = bool(snapshot.delays.curve.write_offs)
    changed = snapshot.model.learn(
        ticket.choice, reward, ticket.offered, before, expects_zeros=is_silence_coming
    )
    delay = 0 if ticket.version is None else max(counters.version - ticket.version, 0)
    feedback = Feedback(
        before is not None,
        earned,
        ticket.probability,
        ticket.expert_round,
        ticket.attribution,
        late,
        delay,
        block,
        example,
    )
    encoder = snapshot.scaler.encoder
    renewals = encoder.renewals
    policy.learn(snapshot.state, feedback)
    renewed = encoder.renewals > renewals
    _note_size(snapshot, ticket)
    counters.version += 1
    progress.late += late

    block.learned += 1
    factor = policy.block_factor(counters.most_actions, counters.dimension)
    signal = RestartSignal(
        earned,
        changed,
        snapshot.model.spells,
        None if late else estimate,
        counters.dimension,
        factor,
        policy.theory,
        counters.seed,
    )
    rule: Restart[Any] = policy.restart
    if type(fresh := rule.start()) is not type(snapshot.restart_state):  # the configuration has changed
        snapshot.restart_state = fresh
    if rule.is_due(snapshot.restart_state, block, signal):
        restart(policy, snapshot, rule.reason, progress)
    elif renewed and encoder.is_all_new:
        # With no weights left, a policy must explore as it does at the start of a block.
        restart(policy, snapshot, "drift", progress)
    elif renewed or (changed and policy.decides_by_model):
        progress.restarts["drift"] += 1  # the weights that were wrong have already been started again


def restart(policy: Policy[Any], snapshot: Snapshot[Any], reason: RestartReason, progress: Progress) -> None:
    counters, snapshot.state = snapshot.counters, policy.start()
    if policy.decides_by_model:
        snapshot.model.forget()
    counters.block = Block(counters.block.number + 1, length=counters.block.length)
    counters.version += reason == "manual"
    progress.restarts[reason] += 1


def _estimate_regret(
    snapshot: Snapshot[Any], sampled_offer: SampledOffer, progress: Progress
) -> RegretEstimate | None:
    rng = np.random.default_rng([snapshot.counters.seed, snapshot.counters.version])
    estimate = estimate_regret(snapshot.model, sampled_offer, rng)
    if estimate:
        progress.estimated_regret += estimate.weight * estimate.regret
        progress.appraised += estimate.weight
        progress.explored += estimate.weight * estimate.explored
    return estimate


def _note_size(snapshot: Snapshot[Any], ticket: Ticket) -> None:
    counters = snapshot.counters
    counters.most_actions = max(counters.most_actions, ticket.offered)
    if ticket.choice.raw_row is not None:
        counters.vector_length = ticket.choice.raw_row.shape[1] - (ticket.payoff is not None)
    counters.dimension = counters.vector_length or max(len(snapshot.scaler.encoder.columns), 1)
