"""A ticket is what is kept of a decision until its reward comes."""

from msgspec.structs import replace

from driftarm_policies.algorithms.base import Attribution, ExpertRound
from driftarm_policies.model.regret import SampledOffer
from driftarm_policies.offers.forms import Choice, NamedChoice
from driftarm_policies.offers.terms import Terms
from driftarm_policies.rollout.groups import Assignment
from driftarm_policies.state import Stored


class Ticket(Stored, array_like=True, gc=False):
    choice: Choice
    probability: float
    offered: int  # how many actions there were
    block: int  # the number of the block in which it was made
    version: int | None = None  # of the snapshot that made it, if this bandit made it
    attribution: Attribution | None = None
    payoff: float | None = None
    expert_round: ExpertRound | None = None
    sampled_offer: SampledOffer | None = None
    assignment: Assignment | None = None  # if the request had a baseline
    unit: int | None = None  # a hash that is too short to tell who it was

    def in_context(self, shared: Terms) -> "Ticket":
        """The ticket of a slot, with the context of its page."""
        if not shared:
            return self
        choice = self.choice
        assert isinstance(choice, NamedChoice), "a page's actions have named features"
        return replace(self, choice=replace(choice, context=shared + choice.context))

    def earned(self, reward: float) -> float:
        return reward if self.payoff is None else reward * self.payoff
