"""Features as arrays, with an entry for each category, number and component of an embedding."""

import math
from typing import Any, NamedTuple

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled, inlined, subroutine
from driftarm_policies.model.features import quantiles
from driftarm_policies.model.features.hashing import (
    ABSENT,
    Index,
    Writing,
    claim,
    combine,
    find,
    first_places,
    has_room,
)
from driftarm_policies.model.features.quantiles import COUNT, DISTINCT, SAMPLE_SIZE

FEW_VALUES = 16  # distinct ones in a feature's sample
LEVELS = -1  # combined with a number's key, it gives the key of that number read as a category

FEATURE, VALUE, KIND = range(3)  # the columns of `Entries.keys`
SCORE, RANK = range(2)  # the columns of `Entries.numbers`
FEW_VALUED, MANY_VALUED, NUMBER, COMPONENT = range(4)  # the kinds; the first two are categories


class RawEntries(NamedTuple):
    """Lists of terms, end to end. Each offer of a batch has its context's, and then each action's."""

    keys: Indices  # the hashes of each term's name and category
    numbers: Array  # NaN for a category
    ends: Indices  # list i stops before `ends[i]`
    contexts: Indices  # the place of each context among the lists, and then the number of lists
    embeddings: Indices  # for each, its list and the hash of its name
    components: Array  # for each embedding


class Entries(NamedTuple):
    """`VALUE` is a category's hash, or a component's place."""

    keys: Indices
    numbers: Array
    ends: Indices
    contexts: Indices


@subroutine
def cut(entries: Entries, offer: int, lists: int) -> Entries:
    """The first so many lists of one offer."""
    first = entries.contexts[offer]
    start, ends = entries.ends[first - 1] if first else 0, entries.ends[first : first + lists].copy()
    for i in range(lists):
        ends[i] -= start
    return Entries(entries.keys[start:], entries.numbers[start:], ends, entries.contexts[:1])


@compiled
def scaled(index: Index, rows: Array, raw: RawEntries) -> tuple[Indices, Array, Indices]:
    """The arrays of `Entries`. Numbers that have never been learned from are left out."""
    room = 2 * len(raw.numbers) + raw.components.size
    out = Entries(np.empty((room, 3), np.int64), np.zeros((room, 2)), raw.ends.copy(), raw.contexts)
    count = embedding = 0
    for offer in range(len(raw.contexts) - 1):
        context, last = raw.contexts[offer], raw.contexts[offer + 1] - 1
        start = _start(raw, context)
        firsts = first_places(raw.keys[start : raw.ends[last], 1].copy())
        for which in range(context, last + 1):
            count = _scale_list(index, rows, raw, context, which, firsts, out, count)
            while embedding < len(raw.embeddings) and raw.embeddings[embedding, 0] == which:
                feature = combine(raw.embeddings[embedding, 1], which > context)
                for place, score in enumerate(raw.components[embedding]):
                    if score:
                        out.numbers[count, SCORE] = score
                        count = _add(out, count, feature, place, COMPONENT)
                embedding += 1
            out.ends[which] = count
    return out.keys[:count], out.numbers[:count], out.ends


@inlined
def _scale_list(
    index: Index,
    rows: Array,
    raw: RawEntries,
    context: int,
    which: int,
    firsts: Indices,
    out: Entries,
    count: int,
) -> int:
    """`firsts` has the place in the offer at which each term's category first occurs."""
    start, of_action, matched, matches = _start(raw, context), which > context, 0, 0
    for i in range(_start(raw, which), raw.ends[which]):
        feature, number, first = _feature(raw, i, of_action), raw.numbers[i], start + firsts[i - start]
        row = find(index, feature)
        if math.isnan(number):
            if of_action and first < raw.ends[context]:
                # The context has this value too, as when a reader likes a story's tag. Each further match
                # between the same two features is a category of its own.
                pair = combine(raw.keys[first, 0], feature)
                matched, matches = pair, matches + 1 if pair == matched else 1
                count = _add(out, count, pair, matches, MANY_VALUED)
            is_few = row != ABSENT and rows[row, DISTINCT] <= min(FEW_VALUES, rows[row, COUNT] / 2)
            count = _add(out, count, feature, raw.keys[i, 1], FEW_VALUED if is_few else MANY_VALUED)
        elif row != ABSENT:
            if quantiles.has_levels(rows[row], number) and (not of_action or number % 1 == 0):
                count = _add(
                    out, count, combine(feature, LEVELS), np.float64(number).view(np.int64), MANY_VALUED
                )
            out.numbers[count, SCORE] = quantiles.standard_score(rows[row], number)
            out.numbers[count, RANK] = quantiles.rank(rows[row], number)
            count = _add(out, count, feature, 0, NUMBER)
    return count


@compiled
def observe_scales(
    index: Index, rows: Array, writing: Writing, raw: RawEntries, first: int, now: int, written: Indices
) -> int:
    """Learn from each example's context, action played and sample of those offered, from the `first` on.

    A policy favours some values, so the played action's numbers only start a scale, and the sample's go on
    with it. Fills in each term's row. Returns the first example that had no room.
    """
    for example in range(first, len(raw.contexts) - 1):
        context = raw.contexts[example]
        start, end = _start(raw, context), raw.ends[context + 2]
        if not has_room(writing, end - start):
            return example
        for i in range(start, end):
            number, of_action = raw.numbers[i], i >= raw.ends[context]
            feature, is_number = _feature(raw, i, of_action), not math.isnan(number)
            written[i], _ = claim(index, rows, writing, feature, now + example + 1)
            row = rows[written[i]]
            if not (is_number and of_action and i < raw.ends[context + 1] and row[COUNT] >= SAMPLE_SIZE / 8):
                quantiles.observe(row, feature, number if is_number else float(raw.keys[i, 1]), is_number)
    return len(raw.contexts) - 1


@inlined
def _add(out: Entries, count: int, feature: int, value: Any, kind: int) -> int:
    out.keys[count, FEATURE], out.keys[count, VALUE], out.keys[count, KIND] = feature, value, kind
    return count + 1


@inlined
def _start(raw: RawEntries, which: int) -> int:
    return int(raw.ends[which - 1]) if which else 0


@inlined
def _feature(raw: RawEntries, i: int, of_action: bool) -> int:
    """One name is different features on the two sides, and as a number and as text such as "unknown"."""
    return combine(raw.keys[i, 0], of_action + 2 * math.isnan(raw.numbers[i]))
