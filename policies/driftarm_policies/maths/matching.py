"""Filling slots one at a time without leaving a later one empty, by augmenting paths (Kuhn 1955)."""

from collections.abc import Iterable


def harmless_choices(eligible: list[set[int]]) -> list[int]:
    """Those of the first slot's actions that leave every later slot an action of its own, in order."""
    # A slot with as many actions as there are slots has one left, whatever the others take.
    first, tight = eligible[0], [each for each in eligible[1:] if len(each) < len(eligible)]
    holders: dict[int, int] = {}
    if not all(_seat(slot, tight, holders, set()) for slot in range(len(tight))):
        return []
    return sorted(first - _unmovable(first & holders.keys(), tight, holders) if tight else first)


def _unmovable(actions: Iterable[int], eligible: list[set[int]], holders: dict[int, int]) -> set[int]:
    """Those whose holders could not be given another."""
    return {action for action in actions if not _seat(holders[action], eligible, dict(holders), {action})}


def _seat(slot: int, eligible: list[set[int]], holders: dict[int, int], tried: set[int]) -> bool:
    """Give the slot an action that is not among those `tried`, moving other slots if need be."""
    if free := eligible[slot] - holders.keys():
        holders[free.pop()] = slot
        return True
    for action in eligible[slot] - tried:
        if action not in tried:
            tried.add(action)
            if _seat(holders[action], eligible, holders, tried):
                holders[action] = slot
                return True
    return False
