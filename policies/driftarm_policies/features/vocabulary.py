"""Gives each number and each category a slot, and each number a scale."""

from zlib import crc32

from msgspec import Struct, field

from driftarm_policies.features.moments import Moments
from driftarm_policies.features.slots import PATIENCE, Slots
from driftarm_policies.protocol.terms import Terms

UNKNOWN = -1  # the slot of a term that has not been learned yet
ACTION_ID = "(id)"

# A feature such as a user id must not crowd out the rest. So its first few categories enter at once,
# later ones only when they recur, and no more than `MAX_CATEGORIES` hold a slot at a time.
FREE_CATEGORIES = 16
MAX_CATEGORIES = 64
MAX_CANDIDATES = 256
CROWDED_AFTER = 200  # terms turned away, less one for each that had a slot


class Feature(Struct, array_like=True):
    """The slots of one name: its categories', and under `None` its number's."""

    slots: dict[str | None, int] = field(default_factory=dict)
    moments: Moments = field(default_factory=Moments)
    turned_away: int = 0


class Vocabulary(Struct):
    """Slot 0 is the constant term."""

    slots: Slots
    features: dict[str, Feature] = field(default_factory=dict)
    owners: dict[int, tuple[str, str | None]] = field(default_factory=dict)
    candidates: dict[int, None] = field(default_factory=dict)  # checksums of categories seen once

    def encode(self, terms: Terms) -> tuple[list[int], list[float]]:
        """The slots and values of `terms`. A category that would enter at once is `UNKNOWN`."""
        slots, values = [], []
        for name, value in terms:
            feature = self.features.get(name, _UNSEEN)
            if isinstance(value, str):
                slot = feature.slots.get(value, UNKNOWN)
                if slot != UNKNOWN or _is_open(name, feature):
                    slots.append(slot)
                    values.append(1.0)
            elif None in feature.slots:
                slots.append(feature.slots[None])
                values.append(feature.moments.standardise(value))
        return slots, values

    def observe(self, terms: Terms, now: int) -> None:
        if not self.slots:
            self.slots.take(1, now)
        self.slots.seen[0] = now
        for name, value in terms:
            category = value if isinstance(value, str) else None
            feature = self.features.get(name) or Feature()
            if category in feature.slots:
                self.slots.seen[feature.slots[category]] = now
                feature.turned_away = max(feature.turned_away - 1, 0)
            elif not self._admit(name, category, feature, now):
                feature.turned_away = min(feature.turned_away + 2, 2 * CROWDED_AFTER)
                continue
            if not isinstance(value, str):
                feature.moments.observe(value)

    def observe_scales(self, terms: Terms) -> None:
        """Let the numbers of an action that was not chosen inform the scales, and nothing else."""
        for name, value in terms:
            if not isinstance(value, str) and name in self.features:
                self.features[name].moments.observe(value)

    def crowded_features(self) -> list[str]:
        """The names of features with too many values to learn."""
        return [name for name, feature in self.features.items() if feature.turned_away > CROWDED_AFTER]

    def _admit(self, name: str, category: str | None, feature: Feature, now: int) -> bool:
        if category is not None and not _is_open(name, feature) and not self._recurs(name, category):
            return False
        slot = self._find_slot(name, feature, now)
        if slot is None:
            return False
        if slot in self.owners:
            old_name, old_category = self.owners[slot]
            del self.features[old_name].slots[old_category]
            if not self.features[old_name].slots:
                del self.features[old_name]
        self.owners[slot], self.features[name], feature.slots[category] = (name, category), feature, slot
        return True

    def _find_slot(self, name: str, feature: Feature, now: int) -> int | None:
        if len(feature.slots) < MAX_CATEGORIES or name == ACTION_ID:
            return int(self.slots.take(1, now)[0]) if self.slots.has_room(now) else None
        oldest = min(feature.slots.values(), key=self.slots.seen.__getitem__)
        if self.slots.seen[oldest] >= now - PATIENCE:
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
