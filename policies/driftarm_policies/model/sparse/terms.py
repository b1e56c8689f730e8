"""The terms of the context and of each action. The model has a weight for a product of one of each.

    a constant, and the action's id
    a category
    a number: its standard score, and hat functions of its rank, which let a response bend
    a pair of numbers or few-valued categories from one side, which finds rules such as "30 to 45, on mobile"
    the product of two numbers' ranks, which finds smooth interactions sooner
    a component of an embedding

Each term has a cost, and two terms are multiplied only if their costs add up to at most `MAX_COST`. So every
term meets the other side's constant, its id and its leading few-valued categories, which cost nothing. Those
are few, so past `MAX_CROSSED` features the products grow only as fast as the features do.
"""

import math
from typing import NamedTuple

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled, inlined, subroutine
from driftarm_policies.model.features.embeddings import LEADING
from driftarm_policies.model.features.entries import (
    COMPONENT,
    FEATURE,
    FEW_VALUED,
    KIND,
    NUMBER,
    RANK,
    SCORE,
    VALUE,
    Entries,
)
from driftarm_policies.model.features.hashing import ABSENT, Index, combine, find
from driftarm_policies.model.sparse.priors import PRIOR_VARIANCE

HATS, PAIR_HATS = 9, 5  # over a number's ranks, alone and in a pair
MAX_PAIRED = 8  # the features of one side that are paired: those that have mattered most
MAX_CROSSED = 48  # likewise, those that may cost less than `MAX_COST`
MAX_FREE = 8  # likewise, the few-valued categories that cost nothing
MAX_COST = 2

KEY, GROUP, COST, SHAPE = range(4)  # the columns of `SparseTerms.keys`
# The columns of `SparseTerms.values`: the term's value, and how many groups are like its own.
SIZE, PEERS = range(2)
PLAIN, HAT, PAIR = range(3)  # the shapes
CONSTANT, ID = range(3, 5)  # keys that no feature has


class SparseTerms(NamedTuple):
    """Lists of terms, end to end: the context's, and then each action's. Each starts with its constant.

    The context's terms are in order of cost, so the partners of an action's term are the first so many.
    """

    keys: Indices
    values: Array
    ends: Indices
    cost_ends: Indices  # for each cost, how many of the context's terms cost at most that


@compiled
def expand(
    entries: Entries, ids: Indices, group_index: Index, groups: Array
) -> tuple[Indices, Array, Indices, Indices]:
    """The fields of `SparseTerms`."""
    room, start = 1, 0
    for end in entries.ends:
        room, start = room + 2 + 3 * (end - start) + 3 * min(end - start, MAX_PAIRED) ** 2, end
    ends = np.empty(len(entries.ends), np.int64)
    terms = SparseTerms(
        np.empty((room, 4), np.int64), np.empty((room, 2)), ends, np.zeros(MAX_COST + 1, np.int64)
    )
    count = start = 0
    for which, end in enumerate(entries.ends):
        has_id = which > 0 and len(ids) > 0
        order = _by_relevance(entries, start, end, group_index, groups)
        peers = float(len(order) + has_id + min(end - start - len(order), LEADING))
        count = _add(terms, count, CONSTANT, CONSTANT, 0, 1.0, 1.0, PLAIN)
        if has_id:
            count = _add(terms, count, ids[which - 1], ID, 0, 1.0, peers, PLAIN)
        count = _add_features(terms, count, entries, order, which > 0, peers)
        count = _add_components(terms, count, entries, start, end, peers)
        count = _add_pairs(terms, count, entries, order)
        terms.ends[which], start = count, end
    _sort_context(terms)
    return terms.keys, terms.values, terms.ends, terms.cost_ends


@inlined
def partners(terms: SparseTerms, a: int) -> int:
    """How many of the context's terms this action term is multiplied by."""
    return int(terms.cost_ends[MAX_COST - terms.keys[a, COST]])


@inlined
def is_rule(terms: SparseTerms, c: int, a: int) -> bool:
    return bool(terms.keys[c, SHAPE] == PAIR and terms.keys[a, GROUP] == ID)


@inlined
def group_of(terms: SparseTerms, c: int, a: int) -> int:
    """Of the product of a context term and an action term. Ids seldom share a rule, so each has its own."""
    return combine(terms.keys[c, GROUP], terms.keys[a, KEY if is_rule(terms, c, a) else GROUP])


@subroutine
def _sort_context(terms: SparseTerms) -> None:
    count, placed = terms.ends[0], 0
    keys, values = terms.keys[:count].copy(), terms.values[:count].copy()
    for cost in range(MAX_COST + 1):
        for c in range(count):
            if keys[c, COST] == cost:
                key, group, shape = keys[c, KEY], keys[c, GROUP], keys[c, SHAPE]
                placed = _add(terms, placed, key, group, cost, values[c, SIZE], values[c, PEERS], shape)
        terms.cost_ends[cost] = placed


@subroutine
def _by_relevance(entries: Entries, start: int, end: int, group_index: Index, groups: Array) -> Indices:
    """The categories and numbers among these entries. If they are many, those that have mattered lead."""
    while end > start and entries.keys[end - 1, KIND] == COMPONENT:
        end -= 1
    order = np.empty(end - start, np.int64)
    for place in range(len(order)):
        order[place] = start + place
    if len(order) <= MAX_PAIRED:
        return order
    relevance = np.zeros(len(order))
    for place, i in enumerate(order):
        feature = entries.keys[i, FEATURE]
        for own in (feature, combine(feature, HAT)):
            for group in (combine(own, CONSTANT), combine(own, ID), combine(CONSTANT, own)):
                row = find(group_index, group)
                if row != ABSENT:
                    relevance[place] += groups[row, PRIOR_VARIANCE]
    for place in range(min(len(order), MAX_CROSSED)):  # selection sort, since the rest need no order
        best = place
        for other in range(place, len(order)):
            best = other if relevance[other] > relevance[best] else best
        order[place], order[best] = order[best], order[place]
        relevance[best] = relevance[place]
    return order


@inlined
def _add_features(
    terms: SparseTerms, count: int, entries: Entries, order: Indices, of_action: bool, peers: float
) -> int:
    free = 0
    for place, i in enumerate(order):
        cost = 1 if place < MAX_CROSSED else MAX_COST
        if place < MAX_CROSSED and entries.keys[i, KIND] == FEW_VALUED and free < MAX_FREE:
            cost, free = 0, free + 1
        count = _add_feature(terms, count, entries, i, cost, of_action, peers)
    return count


@inlined
def _add_feature(
    terms: SparseTerms, count: int, entries: Entries, i: int, cost: int, of_action: bool, peers: float
) -> int:
    feature = entries.keys[i, FEATURE]
    if entries.keys[i, KIND] != NUMBER:
        return _add(terms, count, combine(feature, entries.keys[i, VALUE]), feature, cost, 1.0, peers, PLAIN)
    count = _add(terms, count, feature, feature, cost, entries.numbers[i, SCORE], peers, PLAIN)
    for side in range(2):
        key, size = _hat(entries, i, side, HATS)
        count = _add(
            terms, count, key, combine(feature, HAT), cost if of_action else MAX_COST, size, peers, HAT
        )
    return count


@inlined
def _add_components(
    terms: SparseTerms, count: int, entries: Entries, start: int, end: int, peers: float
) -> int:
    """Components share a group with those of about their rank: 0 to 3, 4 to 7, 8 to 15, and so on."""
    crossed = 0
    for i in range(start, end):
        if entries.keys[i, KIND] == COMPONENT:
            feature, place = entries.keys[i, FEATURE], entries.keys[i, VALUE]
            group = combine(feature, int(math.log2(max(place, 2))))
            crossed += place < LEADING
            cost = 1 if place < LEADING and crossed <= MAX_CROSSED else MAX_COST
            count = _add(
                terms, count, combine(feature, place), group, cost, entries.numbers[i, SCORE], peers, PLAIN
            )
    return count


@subroutine
def _add_pairs(terms: SparseTerms, count: int, entries: Entries, order: Indices) -> int:
    keys, paired, found = entries.keys, np.empty(MAX_PAIRED, np.int64), 0
    for i in order:
        if found < MAX_PAIRED and (keys[i, KIND] == NUMBER or keys[i, KIND] == FEW_VALUED):
            paired[found], found = i, found + 1
    peers, ranks = found * (found + 1.0), entries.numbers[:, RANK]
    for i in paired[:found]:
        for j in paired[:found]:
            if keys[i, FEATURE] < keys[j, FEATURE]:
                group = combine(keys[i, FEATURE], keys[j, FEATURE])
                for sides in range(4):
                    first, first_size = _hat(entries, i, sides // 2, PAIR_HATS)
                    second, second_size = _hat(entries, j, sides % 2, PAIR_HATS)
                    key, size = combine(first, second), first_size * second_size
                    count = _add(terms, count, key, group, MAX_COST, size, peers, PAIR)
                if keys[i, KIND] == keys[j, KIND] == NUMBER:
                    size = 12 * (ranks[i] - 0.5) * (ranks[j] - 0.5)  # a rank has a variance of 1/12
                    count = _add(terms, count, group, combine(group, NUMBER), MAX_COST, size, peers, PLAIN)
    return count


@inlined
def _hat(entries: Entries, i: int, side: int, hats: int) -> tuple[int, float]:
    """The key and value of the hat below a number's rank (side 0) or above it. A category is its own hat."""
    feature = entries.keys[i, FEATURE]
    if entries.keys[i, KIND] != NUMBER:
        return combine(feature, entries.keys[i, VALUE]), 1.0 - side
    place = entries.numbers[i, RANK] * (hats - 1)
    knot = int(place) + side
    return combine(feature, knot), 1 - abs(place - knot)


@inlined
def _add(
    terms: SparseTerms, count: int, key: int, group: int, cost: int, size: float, peers: float, shape: int
) -> int:
    terms.keys[count, SHAPE] = shape
    terms.keys[count, KEY], terms.keys[count, GROUP], terms.keys[count, COST] = key, group, cost
    terms.values[count, SIZE], terms.values[count, PEERS] = size, peers
    return count + (size != 0)
