"""Learning: fold a ticket and its reward into a snapshot, and restart the policy when its block ends."""

from collections import Counter
from typing import Any, Literal

from msgspec import Struct, field

from driftarm_policies.algorithms.base import Lesson, Policy
from driftarm_policies.algorithms.restarts import Block
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.engine.ticket import Ticket
from driftarm_policies.features.arms import Example
from driftarm_policies.features.choice import VectorChoice

RestartReason = Literal["schedule", "drift", "manual"]


class Progress(Struct):
    """What some learning adds to a bandit's stats."""

    learned: int = 0
    reward_sum: float = 0.0
    late: int = 0  # rewards that came after their block had ended
    set_aside: int = 0
    restarts: Counter[RestartReason] = field(default_factory=Counter)


def learn(
    policy: Policy[Any], snapshot: Snapshot[Any], ticket: Ticket, reward: float, progress: Progress
) -> None:
    # A reward whose block has ended goes to the current one. A busy bandit's window can be longer than a
    # whole block, so dropping such rewards would learn nothing.
    late = ticket.block != snapshot.block.number

    def example() -> Example:
        return snapshot.scaler.learn(ticket.choice, reward, raw=policy.theory)

    changed = snapshot.model.learn(ticket.choice, reward)
    if changed and policy.decides_by_model:
        progress.restarts["drift"] += 1  # the model has already restarted its slow filters
    policy.learn(snapshot.state, Lesson(reward, ticket.memo, late, snapshot.block, example))
    _note_size(snapshot, ticket)
    snapshot.version += 1
    progress.learned += 1
    progress.late += late
    progress.reward_sum += reward if ticket.payoff is None else reward * ticket.payoff

    block = snapshot.block
    block.learned += 1
    block.length = policy.restart.block_length(policy.block_factor(snapshot.most_actions, snapshot.dimension))
    if block.length and block.learned >= block.length:
        restart(policy, snapshot, "schedule", progress)


def restart(policy: Policy[Any], snapshot: Snapshot[Any], reason: RestartReason, progress: Progress) -> None:
    snapshot.state = policy.start()
    if policy.decides_by_model:
        snapshot.model.forget()
    snapshot.block = Block(snapshot.block.number + 1, length=snapshot.block.length)
    snapshot.version += reason == "manual"
    progress.restarts[reason] += 1


def _note_size(snapshot: Snapshot[Any], ticket: Ticket) -> None:
    snapshot.most_actions = max(snapshot.most_actions, ticket.offered)
    if isinstance(ticket.choice, VectorChoice):
        snapshot.vector_length = ticket.choice.rows.shape[1] - (ticket.payoff is not None)
    snapshot.dimension = snapshot.vector_length or max(len(snapshot.scaler.encoder.columns), 1)
