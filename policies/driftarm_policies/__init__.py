"""driftarm's policies, and a bandit that runs them in your own process."""

from driftarm_policies.local.bandit import Bandit
from driftarm_policies.protocol.checkpoints import Checkpoint
from driftarm_policies.protocol.explanations import Feature
from driftarm_policies.protocol.lift import Lift
from driftarm_policies.protocol.messages import Decision, Stats

__all__ = ["Bandit", "Checkpoint", "Decision", "Feature", "Lift", "Stats"]
