"""A ticket is what is kept of a decision until its reward comes."""

from msgspec import Struct

from driftarm_policies.algorithms.base import Attribution, ExpertRound
from driftarm_policies.features.choice import Choice
from driftarm_policies.model.regret import SampledOffer


class Ticket(Struct, array_like=True, gc=False):
    choice: Choice
    probability: float
    offered: int  # how many actions there were
    block: int
    attribution: Attribution | None
    payoff: float | None
    expert_round: ExpertRound | None
    sampled_offer: SampledOffer | None
