"""Features as arrays, with an entry for each category, number and component of an embedding."""

import math
from typing import NamedTuple

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled, inlined
from driftarm_policies.model.features import quantiles
from driftarm_policies.model.features.hashing import ABSENT, claim, combine, find, first_places
from driftarm_policies.model.features.quantiles import COUNT, DISTINCT, SAMPLE_SIZE

FEW_VALUES = 16  # distinct ones in a feature's sample
LEVELS = -1  # combined with a number's key, it gives the key of that number read as a category

FEATURE, VALUE, KIND = range(3)  # the columns of `Entries.keys`
SCORE, RANK = range(2)  # the columns of `Entries.numbers`
FEW_VALUED, MANY_VALUED, NUMBER, COMPONENT = range(4)  # the kinds; the first two are categories


class RawEntries(NamedTuple):
    """Lists of terms, end to end: the context's, and then each action's."""

    keys: Indices  # the hashes of each term's name and category
    numbers: Array  # NaN for a category
    ends: Indices  # list i stops before `ends[i]`
    embeddings: Indices  # for each, its list and the hash of its name
    components: Array  # for each embedding


class Entries(NamedTuple):
    """`VALUE` is a category's hash, or a component's place."""

    keys: Indices
    numbers: Array
    ends: Indices


@compiled
def scaled(index: Indices, rows: Array, raw: RawEntries, lists: int) -> tuple[Indices, Array, Indices]:
    """The `Entries` of the first `lists` of `raw`. Numbers that have never been learned from are left out."""
    room, firsts = 2 * len(raw.numbers) + raw.components.size, first_places(raw.keys[:, 1].copy())
    keys, numbers, ends = np.empty((room, 3), np.int64), np.zeros((room, 2)), np.empty(lists, np.int64)
    count = embedding = 0
    for which in range(lists):
        matched = matches = 0
        for i in range(raw.ends[which - 1] if which else 0, raw.ends[which]):
            feature, number = _feature(raw, i), raw.numbers[i]
            row = find(index, feature)
            if math.isnan(number):
                if which and firsts[i] < raw.ends[0]:
                    # The context has this value too, as when a reader likes a story's tag. Each further
                    # match between the same two features is a category of its own.
                    pair = combine(raw.keys[firsts[i], 0], feature)
                    matched, matches = pair, matches + 1 if pair == matched else 1
                    keys[count, FEATURE], keys[count, VALUE], keys[count, KIND] = pair, matches, MANY_VALUED
                    count += 1
                is_few = row != ABSENT and rows[row, DISTINCT] <= min(FEW_VALUES, rows[row, COUNT] / 2)
                value, kind = raw.keys[i, 1], FEW_VALUED if is_few else MANY_VALUED
            elif row != ABSENT:
                if quantiles.has_levels(rows[row], number) and (which == 0 or number % 1 == 0):
                    keys[count, FEATURE], keys[count, KIND] = combine(feature, LEVELS), MANY_VALUED
                    keys[count, VALUE] = np.float64(number).view(np.int64)
                    count += 1
                value, kind = 0, NUMBER
                numbers[count, SCORE] = quantiles.standard_score(rows[row], number)
                numbers[count, RANK] = quantiles.rank(rows[row], number)
            else:
                continue
            keys[count, FEATURE], keys[count, VALUE], keys[count, KIND] = feature, value, kind
            count += 1
        while embedding < len(raw.embeddings) and raw.embeddings[embedding, 0] == which:
            feature = combine(raw.embeddings[embedding, 1], which > 0)
            for place, score in enumerate(raw.components[embedding]):
                if score:
                    keys[count, FEATURE], keys[count, VALUE], keys[count, KIND] = feature, place, COMPONENT
                    numbers[count, SCORE] = score
                    count += 1
            embedding += 1
        ends[which] = count
    return keys[:count], numbers[:count], ends


@compiled
def observe_scales(index: Indices, rows: Array, raw: RawEntries, now: int) -> tuple[Indices, int]:
    """Learn from a context, the action played and a sample of those offered, in that order.

    A policy favours some values, so the played action's numbers only start a scale, and the sample's go on
    with it. Returns the rows written, and how many are new.
    """
    written, added = np.empty(len(raw.numbers), np.int64), 0
    for i, number in enumerate(raw.numbers):
        feature, is_number = _feature(raw, i), not math.isnan(number)
        written[i], last_used = claim(index, rows, feature, now)
        row = rows[written[i]]
        added += not last_used
        if not (is_number and raw.ends[0] <= i < raw.ends[1] and row[COUNT] >= SAMPLE_SIZE / 8):
            quantiles.observe(row, feature, number if is_number else float(raw.keys[i, 1]), is_number)
    return written, added


@inlined
def _feature(raw: RawEntries, i: int) -> int:
    """One name is different features on the two sides, and as a number and as text such as "unknown"."""
    return combine(raw.keys[i, 0], (i >= raw.ends[0]) + 2 * math.isnan(raw.numbers[i]))
