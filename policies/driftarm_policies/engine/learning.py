"""Learning: fold a ticket and its reward into a snapshot, and restart the policy when its block ends."""

import math
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from driftarm_policies.algorithms.base import Feedback, Policy
from driftarm_policies.algorithms.linear.arms import Example
from driftarm_policies.algorithms.restarts.base import Block, Restart, RestartReason, RestartSignal
from driftarm_policies.algorithms.restarts.schedules import Never
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.join.delays import Traffic
from driftarm_policies.join.lesson import Lesson
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.model.members import Rewarded
from driftarm_policies.model.regret import RegretEstimate, estimate_regret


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
    skipped_zeros: int = 0  # that were counted and not learned, since a sample stood for them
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


class Teaching(Struct, gc=False):
    """A reward to learn, with its decision's ticket. The other fields are those of `Rewarded`."""

    ticket: Ticket
    reward: float | None
    before: float | None = None
    weight: int = 1


def take_lessons(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    lessons: Iterable[tuple[Lesson, int]],
    traffic: Traffic,
    progress: Progress,
) -> None:
    """Count the decisions' rewards, and unless the bandit is frozen, learn from them.

    Each lesson has its weight in learning. One with a weight of 0 is only counted.
    """
    teachings, units, window = [], snapshot.counters.units, config.rules.window
    for lesson, weight in lessons:
        ticket, reward, before = lesson.ticket, lesson.reward, lesson.before
        progress.count(lesson)
        snapshot.delays.take(lesson, window, traffic)
        if lesson.trial_total is not None:
            reward, before = lesson.trial_total + lesson.change, lesson.trial_total
        if not weight or config.frozen or reward == before:
            continue
        if units.admits(ticket.unit or 0) if before is None else units.admits_amendment(ticket.unit or 0):
            teachings.append(Teaching(ticket, reward, before, weight))
        else:
            progress.thinned += weight
    learn(config.policy, snapshot, teachings, progress)


def learn(
    policy: Policy[Any], snapshot: Snapshot[Any], teachings: list[Teaching], progress: Progress
) -> None:
    """The model learns them in batches, and the policy one by one."""
    rewarded = [Rewarded(e.ticket.choice, e.reward, e.ticket.offered, e.before, e.weight) for e in teachings]
    rule: Restart[Any] = policy.restart
    if rewarded and type(fresh := rule.start()) is not type(snapshot.restart_state):  # it was reconfigured
        snapshot.restart_state = fresh
    model, start = snapshot.model, 0
    while start < len(rewarded):
        # A rule may restart after any reward, by what the model makes of it. So it has them one at a time.
        end = start + (model.batch_length(rewarded[start:]) if isinstance(rule, Never) else 1)
        estimate = _estimate_regret(snapshot, teachings[start:end], progress)
        changed = model.learn(rewarded[start:end], expects_zeros=bool(snapshot.delays.curve.write_offs))
        for place, teaching in enumerate(teachings[start:end]):
            _teach_policy(policy, snapshot, teaching, estimate, changed and not place, progress)
        start = end


def _teach_policy(
    policy: Policy[Any],
    snapshot: Snapshot[Any],
    teaching: Teaching,
    estimate: RegretEstimate | None,
    changed: bool,
    progress: Progress,
) -> None:
    ticket, reward, before, counters = teaching.ticket, teaching.reward, teaching.before, snapshot.counters
    delay = 0 if ticket.version is None else max(counters.version - ticket.version, 0)
    counters.version += teaching.weight
    if reward is None:  # only the model can take a reward back
        return
    # A reward whose block has ended goes to the current one. A busy bandit's window can be longer than a
    # whole block, so dropping such rewards would learn nothing.
    late = ticket.block != counters.block.number

    def example() -> Example:
        if before is None:
            return snapshot.scaler.learn(
                ticket.choice, reward, raw=policy.theory, spells=snapshot.model.spells
            )
        return snapshot.scaler.amend(ticket.choice, reward, before, raw=policy.theory)

    earned, block, encoder = ticket.earned(reward - (before or 0.0)), counters.block, snapshot.scaler.encoder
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
    renewals = encoder.renewals
    policy.learn(snapshot.state, feedback)
    renewed = encoder.renewals > renewals
    _note_size(snapshot, ticket)
    progress.late += late
    block.learned += teaching.weight

    if _is_due(policy, snapshot, earned, changed, None if late else estimate):
        restart(policy, snapshot, policy.restart.reason, progress)
    elif renewed and encoder.is_all_new:
        # With no weights left, a policy must explore as it does at the start of a block.
        restart(policy, snapshot, "drift", progress)
    elif renewed or (changed and policy.decides_by_model):
        progress.restarts["drift"] += 1  # the weights that were wrong have already been started again


def _is_due(
    policy: Policy[Any],
    snapshot: Snapshot[Any],
    earned: float,
    changed: bool,
    estimate: RegretEstimate | None,
) -> bool:
    rule: Restart[Any] = policy.restart
    counters, spells = snapshot.counters, snapshot.model.spells
    factor = policy.block_factor(counters.most_actions, counters.dimension)
    signal = RestartSignal(
        earned, changed, spells, estimate, counters.dimension, factor, policy.theory, counters.seed
    )
    return rule.is_due(snapshot.restart_state, counters.block, signal)


def restart(policy: Policy[Any], snapshot: Snapshot[Any], reason: RestartReason, progress: Progress) -> None:
    counters, snapshot.state = snapshot.counters, policy.start()
    if policy.decides_by_model:
        snapshot.model.forget()
    counters.block = Block(counters.block.number + 1, length=counters.block.length)
    counters.version += reason == "manual"
    progress.restarts[reason] += 1


def _estimate_regret(
    snapshot: Snapshot[Any], batch: list[Teaching], progress: Progress
) -> RegretEstimate | None:
    """An estimate costs as much as ten rewards. So one offer, drawn by weight, stands for the batch's."""
    sampled = [
        (e.ticket.sampled_offer, e.weight) for e in batch if e.ticket.sampled_offer and e.before is None
    ]
    if not sampled:
        return None
    rng = np.random.default_rng([snapshot.counters.seed, snapshot.counters.version])
    weights = np.cumsum([offer.weight * weight for offer, weight in sampled])
    drawn, _ = sampled[weights.searchsorted(rng.random() * weights[-1]) if len(sampled) > 1 else 0]
    if estimate := estimate_regret(snapshot.model, replace(drawn, weight=float(weights[-1])), rng):
        progress.estimated_regret += estimate.weight * estimate.regret
        progress.appraised += estimate.weight
        progress.explored += estimate.weight * estimate.explored
    snapshot.model.note_offer(drawn.offer.description)
    return estimate


def _note_size(snapshot: Snapshot[Any], ticket: Ticket) -> None:
    counters = snapshot.counters
    counters.most_actions = max(counters.most_actions, ticket.offered)
    if ticket.choice.raw_row is not None:
        counters.vector_length = ticket.choice.raw_row.shape[1] - (ticket.payoff is not None)
    counters.dimension = counters.vector_length or max(len(snapshot.scaler.encoder.columns), 1)
