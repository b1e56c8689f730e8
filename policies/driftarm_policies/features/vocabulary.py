"""Gives each number and each category a slot, and each number a scale."""

from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.features.scales import Scale
from driftarm_policies.features.slots import MIN_IDLE_ROUNDS, Slots
from driftarm_policies.protocol.terms import Terms, by_position
from driftarm_policies.state import Stored

UNKNOWN = -1  # the slot of a term that has not been learned yet
CONSTANT = 0  # the slot of the constant term
ACTION_ID = "(id)"

# A feature such as a user id must not crowd out the rest. So its first few categories enter at once,
# later ones only when they recur, and no more than `MAX_CATEGORIES` hold a slot at a time.
FREE_CATEGORIES = 16
MAX_CATEGORIES = 64
MAX_CANDIDATES = 256
CROWDED_AT = 200  # a feature scores 2 when a value is turned away, and -1 when one has a slot

# A number with standard score z has two terms: z, and a bounded square that lets a response curve.
LINE, CURVE = 1, 2
CURVE_SIZE = 0.38

Key = str | int  # a category, or else `LINE` or `CURVE`


class Encoded(NamedTuple):
    """Several lists of terms, end to end. List i stops before `ends[i]`."""

    slots: Indices
    values: Array
    ends: Indices


class Feature(Stored, array_like=True):
    slots: dict[Key, int] = field(default_factory=dict)
    moments: Scale = field(default_factory=Scale)
    crowding: int = 0


class Vocabulary(Stored):
    slots: Slots
    spare_curves: int = 0  # how many more numbers may have a `CURVE` term
    features: dict[str, Feature] = field(default_factory=dict)
    owners: dict[int, tuple[str, Key]] = field(default_factory=dict)
    candidates: dict[int, None] = field(default_factory=dict)  # checksums of categories seen once
    changed: int = 0  # the last round in which a slot was given out
    overflowed: bool = False  # whether a term has ever been turned away or evicted

    def encode(
        self, lists: Iterable[Terms], *, constant: float | None, scale: float = 1.0, curved: bool = False
    ) -> Encoded:
        """Each list is led by the constant term, unless its size is None.

        A category that would get a slot at once is `UNKNOWN`. Other terms with none are left out.
        """
        slots, values, ends = [], [], []
        first, find = CONSTANT if self.slots else UNKNOWN, self.features.get
        for terms in lists:
            if constant:
                slots.append(first)
                values.append(constant)
            for name, value in self._without_embeddings(terms):
                known = (feature := find(name, _UNSEEN)).slots
                if isinstance(value, str):
                    if (slot := known.get(value, UNKNOWN)) != UNKNOWN or _is_open(name, feature):
                        slots.append(slot)
                        values.append(scale)
                elif LINE in known:
                    z = feature.moments.standardise(value)
                    slots.append(known[LINE])
                    values.append(scale * z)
                    if curved and CURVE in known:
                        slots.append(known[CURVE])
                        values.append(scale * CURVE_SIZE * (z * z - 1 if -2 < z < 2 else 3))
            ends.append(len(slots))
        count = len(slots)
        return Encoded(
            np.fromiter(slots, np.int64, count), np.fromiter(values, np.float64, count), np.array(ends)
        )

    def observe(self, terms: Terms, now: int) -> None:
        if not self.slots:
            self.slots.take(1, now)
            self.changed = now
        self.slots.seen[CONSTANT] = now
        for name, value in self._without_embeddings(terms):
            feature = self.features.get(name) or Feature()
            if isinstance(value, str):
                self._see(name, value, feature, now)
            elif self._see(name, LINE, feature, now):
                feature.moments.take(value)
                if self.spare_curves or CURVE in feature.slots:
                    self._see(name, CURVE, feature, now)

    def observe_scales(self, terms: Terms) -> None:
        """Let the numbers of an action that was not chosen inform the scales, and nothing else."""
        for name, value in self._without_embeddings(terms):
            if not isinstance(value, str) and name in self.features:
                self.features[name].moments.take(value)

    def crowded_features(self) -> list[str]:
        """The names of features with too many values to learn."""
        return [name for name, feature in self.features.items() if feature.crowding > CROWDED_AT]

    def _without_embeddings(self, terms: Terms) -> list[tuple[str, float | str]]:
        """Format 1 read an embedding as separate numbers, so one that it met is still read that way."""
        plain: list[tuple[str, float | str]] = []
        for name, value in terms:
            if not isinstance(value, bytes):
                plain.append((name, value))
            elif f"{name}[0]" in self.features:
                plain += by_position([(name, value)])
        return plain

    def _see(self, name: str, key: Key, feature: Feature, now: int) -> bool:
        """Mark a term as seen, admitting it if it may enter, and say whether it has a slot."""
        if key in feature.slots:
            self.slots.seen[feature.slots[key]] = now
            if feature.crowding:
                feature.crowding -= 1
            return True
        welcome = isinstance(key, int) or _is_open(name, feature) or self._recurs(name, key)
        slot = self._find_slot(name, feature, now) if welcome else None
        if slot is None:
            feature.crowding = min(feature.crowding + 2 * isinstance(key, str), 2 * CROWDED_AT)
            self.overflowed = True
            return False
        if slot in self.owners:
            self._evict(*self.owners[slot])
        self.owners[slot], self.features[name], feature.slots[key] = (name, key), feature, slot
        self.spare_curves -= key == CURVE
        self.changed = now
        return True

    def _evict(self, name: str, key: Key) -> None:
        self.overflowed = True
        del self.features[name].slots[key]
        self.spare_curves += key == CURVE
        if not self.features[name].slots:
            del self.features[name]

    def _find_slot(self, name: str, feature: Feature, now: int) -> int | None:
        if len(feature.slots) < MAX_CATEGORIES or name == ACTION_ID:
            return int(self.slots.take(1, now)[0]) if self.slots.has_room(now) else None
        oldest = min(feature.slots.values(), key=self.slots.seen.__getitem__)
        if self.slots.seen[oldest] >= now - MIN_IDLE_ROUNDS:
            return None
        self.slots.seen[oldest] = self.slots.born[oldest] = now
        return oldest

    def _recurs(self, name: str, category: str) -> bool:
        checksum = crc32(f"{name}={category}".encode())
        if checksum in self.candidates:
            return True
        self.candidates[checksum] = None
        if len(self.candidates) > MAX_CANDIDATES:
            del self.candidates[next(iter(self.candidates))]
        return False


_UNSEEN = Feature()


def _is_open(name: str, feature: Feature) -> bool:
    return len(feature.slots) < FREE_CATEGORIES or name == ACTION_ID
