"""Brings the encoders of old snapshots, as plain values, up to today's. They encode as they did."""

from itertools import zip_longest
from typing import Any

import numpy as np

from driftarm_policies.algorithms.linear.encoder import MAX_TERMS, MAX_VALUES
from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.design.scales import FIRST, FIRST_RUNS, LAST, RUNS, STATE_LENGTH, STEP
from driftarm_policies.model.design.vocabulary import ESSENTIAL, PRESENT, UNKNOWN, is_essential
from driftarm_policies.storage.migrations.plain import Plain, array

OLD_SPELLS = 9  # the place in a scale of rewards at which it had a detector of its own
OLD_CURVE, OLD_PRESENT = 2, 3  # the keys of a number's bounded square, and of its indicator


def upgrade_scales(scaler: Plain, restart_state: Plain) -> None:
    """Those of the linear policies, in place. Bandit-over-Bandit has a scale of rewards too."""
    encoder = scaler["encoder"] = upgrade_encoder(scaler["encoder"])
    encoder.setdefault("power_size", 1.0)  # what the weights of format 1 were learned with
    for vocabulary in (encoder["context"], encoder["actions"]):
        vocabulary["pool"]["capacity"] = MAX_TERMS
        vocabulary |= {"max_categories": MAX_VALUES, "reads_indicators": True}
    for holder in (scaler, restart_state):
        count, mean, deviation, *rest = holder.get("rewards", [0, 0, 0])
        if count and not (rest and rest[0]):  # format 1 kept only the moments
            holder["rewards"] = [count, mean, deviation, [mean], deviation > 0, FIRST_RUNS, mean, deviation]
        elif "rewards" in holder:
            del holder["rewards"][OLD_SPELLS:]


def upgrade_encoder(old: Plain) -> Plain:
    """`old` is left as it was."""
    columns = old["columns"] | {"owners": column_owners(old["columns"])}
    columns["pool"] = columns.pop("slots")
    columns.pop("pairs", None)
    table, *rest = map(array, old["vector_moments"])
    states = [_scale_state(row, state) for row, state in zip_longest(table, rest[0] if rest else ())]
    scales = table, np.reshape(states, (-1, STATE_LENGTH))
    vocabularies = {side: _vocabulary(old[side]) for side in ("context", "actions")}
    return old | vocabularies | {"columns": columns, "vector_moments": scales}


def column_owners(columns: Plain) -> Indices:
    """Format 1 kept the inverse: the column of each action term and context term."""
    if columns.get("pairs") is None:
        return array(columns["owners"])
    pairs, owners = array(columns["pairs"]), np.full((2, len(array(columns["slots"]["seen"]))), UNKNOWN)
    cells = np.nonzero(pairs != UNKNOWN)
    owners[:, pairs[cells]] = cells
    return owners


def _vocabulary(old: Plain) -> Plain:
    """Nothing reads a curve now. Its index is given out again once it has been idle."""
    new: Plain = old | {"features": {}, "owners": {}}
    new["pool"] = new.pop("slots")
    del new["spare_curves"]
    for index, (name, old_key) in old["owners"].items():
        if old_key != OLD_CURVE:
            new["owners"][index] = name, PRESENT if old_key == OLD_PRESENT else old_key
    for name, (indices, (count, mean, deviation, *rest), crowding) in old["features"].items():
        state = _scale_state((count, mean, deviation), *map(array, rest)) if count else np.zeros(0)
        if kept := {new["owners"][index][1]: index for index in indices.values() if index in new["owners"]}:
            new["features"][name] = kept, (count, mean, deviation, state), crowding
    if "ranks" not in old:
        ranks = np.zeros(len(array(new["pool"]["seen"])), np.int64)
        ranks[[index for index, (name, _) in old["owners"].items() if is_essential(name)]] = ESSENTIAL
        new |= {"ranks": ranks, "lacked": np.zeros_like(ranks)}
    return new


def _scale_state(moments: Any, stored: Array | None = None) -> Array:
    """Format 1 kept only the moments, so the scale goes on from those."""
    count, mean, deviation = moments
    state = stored.copy() if stored is not None and len(stored) else np.zeros(STATE_LENGTH)
    if count and not state[RUNS]:
        state[RUNS], state[STEP], state[LAST] = FIRST_RUNS + 1 if deviation else 1, deviation, mean
        state[FIRST], state[FIRST + 2] = mean, count
    return state
