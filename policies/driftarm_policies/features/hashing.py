"""Keys for text. They have 64 bits, so two texts in one bandit practically never share one."""

from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from driftarm_policies.arrays import Indices


def hash_texts(texts: Sequence[str]) -> Indices:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts)).view(np.int64)
