"""What a ticket keeps of an offer: the chosen action's raw features, and a sample of the others.

Scales learned from chosen actions alone would collapse once a policy settles on one price.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from driftarm_policies.arrays import Array, Singles
from driftarm_policies.features.moments import summarise
from driftarm_policies.protocol.offer import Description, Powers, Vectors
from driftarm_policies.protocol.terms import Terms


class NamedChoice(Struct, tag=0, array_like=True, gc=False):
    id: str
    context: Terms
    features: Terms
    sample: Terms  # the numbers of one offered action, drawn uniformly


class VectorChoice(Struct, tag=1, array_like=True, gc=False):
    row: Array  # (1, length)
    summary: Singles  # of those offered


Choice = NamedChoice | VectorChoice | Powers


def choose(description: Description, index: int, rng: np.random.Generator) -> Choice:
    if isinstance(description, Vectors):
        return VectorChoice(description.rows[index : index + 1].copy(), summarise(description.rows, index))
    if isinstance(description, Powers):
        return replace(description, points=description.points[index : index + 1])
    sample = description.features[int(rng.random() * len(description.ids))]
    numbers = [term for term in sample if not isinstance(term[1], str)]
    return NamedChoice(description.ids[index], description.context, description.features[index], numbers)
