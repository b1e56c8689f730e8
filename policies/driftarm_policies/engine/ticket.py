"""A ticket is what is kept of a decision until its reward comes."""

from msgspec import Struct

from driftarm_policies.algorithms.base import Counsel, Memo
from driftarm_policies.features.choice import Choice
from driftarm_policies.model.appraisal import Glimpse


class Ticket(Struct, array_like=True, gc=False):
    choice: Choice
    probability: float
    offered: int  # how many actions there were
    block: int
    memo: Memo | None
    payoff: float | None
    counsel: Counsel | None
    glimpse: Glimpse | None
