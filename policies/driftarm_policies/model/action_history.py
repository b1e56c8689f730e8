"""When each action id was last rewarded, and how much it has lately beaten its forecast."""

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled
from driftarm_policies.model.features.hashing import ABSENT, LAST_USED, HashTable, Index, Writing, claim, find
from driftarm_policies.state import Stored

MAX_IDS = 2**18
RECENT = 2_000  # rewards
MAX_UPSIDE = 8.0


class ActionHistory(Stored, omit_defaults=True):
    """An id's upside is Page's CUSUM of the evidence that it pays one deviation more than forecast."""

    ids: HashTable = field(default_factory=lambda: HashTable.empty(1, limit=MAX_IDS))
    now: int = 0
    first_offered: list[int] = field(default_factory=list)  # the ids offered, kept only while it is young

    def recall(self, ids: Indices) -> Array:
        """Two rows: the rounds since each id's last reward (infinite, if it has had none), and its upside."""
        return _recall(*self.ids.arrays(), ids, self.now)

    def note(self, ids: Indices, evidence: list[float], last: int) -> bool:
        """They were rewarded in turn, up to the round `last`. Say whether any is new."""
        writing = self.ids.writing(len(ids))
        return _note(*self.ids.arrays(), writing, ids, np.array(evidence), last)

    def recent_ids(self) -> int:
        return len(self._recent_rows())

    def end_idleness(self) -> None:
        """Count the recent ids as rewarded just now."""
        table, rows = self.ids.table, self._recent_rows()
        table["keys"][rows, LAST_USED] = self.now
        table.touch(rows)

    def _recent_rows(self) -> Indices:
        return np.flatnonzero(self.ids.table["keys"][:, LAST_USED] > max(self.now - RECENT, 0))


@compiled
def _note(index: Index, upsides: Array, writing: Writing, ids: Indices, evidence: Array, last: int) -> bool:
    any_new = False
    for i, key in enumerate(ids):
        row, last_used = claim(index, upsides, writing, key, last - len(ids) + i + 1)
        upsides[row, 0] = min(max(upsides[row, 0] + evidence[i], 0.0), MAX_UPSIDE)
        any_new |= not last_used
    return any_new


@compiled
def _recall(index: Index, upsides: Array, ids: Indices, now: int) -> Array:
    history = np.zeros((2, len(ids)))
    for i, key in enumerate(ids):
        row = find(index, key)
        history[0, i] = np.inf if row == ABSENT else now - index.keys[row, LAST_USED]
        history[1, i] = 0.0 if row == ABSENT else upsides[row, 0]
    return history
