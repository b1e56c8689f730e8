"""A young model learns its first rewards again, from the start (experience replay: Lin 1992).

The members take each reward in once, by what they know at that moment. At first that is very little: numbers
have no scale, and embeddings no components. Worse, late rewards begin with a run of successes, so the
failures that follow are blamed on whichever actions were tried, and a good one may be given up for ever.

So new hurdle models learn all the rewards so far in a mixed order, a few with each new reward, and take over
once they have caught up. After the last such pass the examples are dropped.
"""

from msgspec import field

from driftarm_policies.maths.golden import golden_fraction
from driftarm_policies.model.features.featurizer import HashedTerms
from driftarm_policies.model.hurdle import HurdleModel
from driftarm_policies.state import Stored

PASSES = 64, 256  # the rewards at which one starts. A third, at 1,024, earned nothing.
PACE = 4  # examples for each new reward
MAX_BYTES = 4 * 2**20  # of examples, which are written with every snapshot


class Example(Stored, array_like=True, gc=False):
    id: int  # the hash of the action's
    features: HashedTerms  # of the context and the action
    reward: float | None  # as it now stands. None if it was taken back.


class Replay(Stored):
    examples: list[Example] = field(default_factory=list)
    size: int = 0  # their bytes
    successors: list[HurdleModel] = field(default_factory=list)  # while a pass goes on
    replayed: int = 0  # how many of the examples they have learned

    @property
    def is_over(self) -> bool:
        return (len(self.examples) >= PASSES[-1] and not self.successors) or self.size > MAX_BYTES

    def take(
        self, example: Example, before: float | None, parts: list[HurdleModel]
    ) -> list[tuple[Example, float | None]]:
        """Keep a reward. Returns what the successors of `parts` are to learn, each with what it amends."""
        lessons: list[tuple[Example, float | None]] = []
        if before is None:
            self._add(example, parts)
        elif (amended := Example(example.id, example.features, before)) in self.examples:
            place = self.examples.index(amended)
            self.examples[place] = example
            if self.successors and place < self.replayed:
                lessons.append((example, before))
        if self.successors:
            due = self.examples[self.replayed : self.replayed + PACE]
            self.replayed += len(due)
            lessons += [(each, None) for each in due if each.reward is not None]
        return lessons

    def hand_over(self) -> list[HurdleModel]:
        """The successors, if they have caught up."""
        if self.replayed < len(self.examples):
            return []
        ready, self.successors = self.successors, []
        return ready

    def _add(self, example: Example, parts: list[HurdleModel]) -> None:
        self.examples.append(example)
        self.size += example.features.size
        if len(self.examples) in PASSES:
            mixed = sorted(range(len(self.examples)), key=lambda place: golden_fraction(place + 1))
            self.examples, self.replayed = [self.examples[place] for place in mixed], 0
            self.successors = [HurdleModel(part.share, has_zeros=part.has_zeros) for part in parts]
