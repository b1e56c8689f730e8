"""From named features to the entries that the reward model's members read."""

from itertools import accumulate, chain, compress
from typing import Any

import numpy as np
from msgspec import Struct, field
from xxhash import xxh3_64_hexdigest

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.features import entries
from driftarm_policies.model.features.embeddings import COMPONENTS, Components
from driftarm_policies.model.features.entries import Entries, RawEntries
from driftarm_policies.model.features.hashing import HashTable
from driftarm_policies.model.features.keys import hash_terms, hash_texts
from driftarm_policies.model.features.quantiles import ROW_LENGTH, seldom_recurs
from driftarm_policies.model.features.text import readable_texts, words
from driftarm_policies.offers.terms import Terms, spelled_numbers, unpacked
from driftarm_policies.state import Stored

MAX_FEATURE_ROWS = 2**15
MAX_EMBEDDINGS = 32
LONG_NAME = 64  # characters
MAX_LEFT_OUT = 32  # the names that are kept for warnings
REVIEW_ROUNDS = 16  # between looks for features whose values do not recur
MIN_IDLE_ROUNDS = 10_000  # before an embedding gives way to another

_NO_EMBEDDINGS = np.zeros((0, 2), np.int64), np.zeros((0, COMPONENTS))

Lists = list[Terms]  # a context's terms, and then those of each of its actions
Embedded = tuple[int, str, bytes]  # the place of the list that it is in, its name, and its numbers


class HashedTerms(Struct, array_like=True, gc=False):
    """Lists of terms with hashes for their text, before any scale is applied. Arrays are as their bytes."""

    keys: bytes
    numbers: bytes
    ends: list[int]
    embedded: list[Embedded]

    @property
    def size(self) -> int:
        return len(self.keys) + len(self.numbers) + sum([len(values) for *_, values in self.embedded])


class Featurizer(Stored):
    """Deciding never changes it: scales and components come from `learn` alone."""

    features: HashTable = field(default_factory=lambda: HashTable.empty(ROW_LENGTH, limit=MAX_FEATURE_ROWS))
    embeddings: dict[str, Components] = field(default_factory=dict)  # by side, length and name
    last_used: dict[str, int] = field(default_factory=dict)  # of each of those
    left_out: dict[str, int] = field(default_factory=dict)  # when each was last not learned in full
    now: int = 0
    # By side and name, the embeddings of which only these coordinates are read.
    coordinates: dict[str, Indices] = field(default_factory=dict)

    def encode(self, offers: list[Lists]) -> Entries:
        return self._scaled(self._raw(offers, learning=False)[0])

    def hashed(self, lists: Lists) -> HashedTerms:
        (keys, numbers, ends), [embedded], _ = _hash([lists])
        return HashedTerms(keys.tobytes(), numbers.tobytes(), ends.tolist(), embedded)

    def scaled(self, hashed: HashedTerms) -> Entries:
        """What `encode` would now give for those terms."""
        keys, numbers = np.frombuffer(hashed.keys, np.int64).reshape(-1, 2), np.frombuffer(hashed.numbers)
        ends, contexts = np.array(hashed.ends), np.array([0, len(hashed.ends)])
        reduced = self._reduce(hashed.embedded, 0, learning=False)
        return self._scaled(RawEntries(keys.copy(), numbers.copy(), ends, contexts, *reduced))

    def learn(self, examples: list[Lists]) -> Entries:
        """Update the scales, and encode. Each example is a context, the action played, and a sample."""
        before, self.now = self.now, self.now + len(examples)
        raw, examples = self._raw(examples, learning=True)
        written, done = np.empty(len(raw.numbers), np.int64), 0
        while done < len(examples):
            writing = self.features.writing(sum(map(len, examples[done])))
            done = entries.observe_scales(*self.features.arrays(), writing, raw, done, before, written)
        if self.now // REVIEW_ROUNDS > before // REVIEW_ROUNDS:
            self._review([term for terms in examples[-1] for term in terms], written)
        return self._scaled(raw)

    def crowded_features(self) -> list[str]:
        return [name for name, when in self.left_out.items() if when > self.now - MIN_IDLE_ROUNDS]

    def _note_left_out(self, name: str) -> None:
        self.left_out[name] = self.now
        if len(self.left_out) > MAX_LEFT_OUT:
            del self.left_out[min(self.left_out, key=self.left_out.__getitem__)]

    def _review(self, terms: Terms, written: Indices) -> None:
        """`written` ends with the rows of these terms."""
        rows = self.features.arrays()[1][written[len(written) - len(terms) :]]
        numbers = {name for name, value in terms if type(value) is float}
        for (name, _), is_unique in zip(terms, seldom_recurs(rows).tolist(), strict=True):
            if is_unique and name not in numbers:
                self._note_left_out(name)
            else:
                self.left_out.pop(name, None)

    def _scaled(self, raw: RawEntries) -> Entries:
        return Entries(*entries.scaled(*self.features.arrays(), raw), raw.contexts)

    def _raw(self, offers: list[Lists], *, learning: bool) -> tuple[RawEntries, list[Lists]]:
        """The entries, and the term that each came from."""
        contexts = [0, *accumulate(map(len, offers))]
        hashed, embedded, offers = _hash(offers)
        reduced: Any = _NO_EMBEDDINGS
        if any(embedded):
            each = [self._reduce(*its, learning=learning) for its in zip(embedded, contexts, strict=False)]
            reduced = map(np.concatenate, zip(*each, strict=True))
        return RawEntries(*hashed, np.array(contexts), *reduced), offers

    def _reduce(self, embedded: list[Embedded], context: int, *, learning: bool) -> tuple[Indices, Array]:
        """Each of an offer's embeddings' list and key, and its components.

        Those of one name are projected together. `context` is the place of the offer's first list.
        """
        if not embedded:
            return _NO_EMBEDDINGS
        places, names, values = zip(*embedded, strict=True)
        sides = ["action" if place else "context" for place in places]
        if self.coordinates:
            values = tuple(map(self._read_part, sides, names, values))
        keys = [f"{side} {len(value)} {name}" for side, name, value in zip(sides, names, values, strict=True)]
        members: dict[str, list[int]] = {}
        for i, key in enumerate(keys):
            members.setdefault(key, []).append(i)
        scores = np.zeros((len(embedded), COMPONENTS))
        for key, rows in members.items():
            vectors = unpacked(b"".join([values[i] for i in rows])).reshape(len(rows), -1)
            if learning:
                self._observe(key, names[rows[0]], vectors[-1])  # of two actions, the last is the sample
            if key in self.embeddings:
                projected = self.embeddings[key].project(vectors)
                scores[rows, : projected.shape[1]] = projected
        return np.column_stack([np.add(places, context), hash_texts(keys)]), scores

    def _read_part(self, side: str, name: str, value: bytes) -> bytes:
        kept, numbers = self.coordinates.get(f"{side} {name}"), unpacked(value)
        return value if kept is None or kept[-1] >= len(numbers) else numbers[kept].tobytes()

    def _observe(self, key: str, name: str, vector: Array) -> None:
        if key not in self.embeddings:
            if len(self.embeddings) >= MAX_EMBEDDINGS:
                stalest = min(self.last_used, key=self.last_used.__getitem__)
                if self.last_used[stalest] > self.now - MIN_IDLE_ROUNDS:
                    self._note_left_out(name)
                    return
                del self.embeddings[stalest], self.last_used[stalest]
            self.embeddings[key] = Components.of_length(len(vector))
        self.last_used[key] = self.now
        self.embeddings[key].observe(vector)


def _hash(offers: list[Lists]) -> tuple[tuple[Indices, Array, Indices], list[list[Embedded]], list[Lists]]:
    """The arrays of `hash_terms`, each offer's embeddings, and the terms that were hashed."""
    hashed, says_more = hash_terms([*chain(*offers)])
    if True not in says_more:
        return hashed, [[]] * len(offers), offers
    derived, embedded, start = [], [], 0
    for lists in offers:
        terms, embeddings = _derive(lists, says_more[start : start + len(lists)])
        start += len(lists)
        derived.append(terms)
        embedded.append(embeddings)
    return hash_terms([*chain(*derived)])[0], embedded, derived


def _derive(lists: Lists, says_more: bytearray) -> tuple[Lists, list[Embedded]]:
    """The lists with a term for each word or number that a text spells, and without the embeddings."""
    derived, embedded = lists.copy(), list[Embedded]()
    partners: dict[int, tuple[str, Array]] = {}  # the context's first embedding of each length
    for place, terms in compress(enumerate(lists), says_more):
        kept = derived[place] = []
        for name, value in terms:
            if not isinstance(value, bytes):
                kept.append((name, value))
                continue
            embedded.append((place, name, value))
            if not place:
                partners.setdefault(len(value), (name, unpacked(value)))
            elif partner := partners.get(len(value)):
                # Embeddings of one length often share a space, where this says how well they match.
                kept.append((f"({partner[0]} . {name})", float(partner[1].dot(unpacked(value)))))
        kept += spelled_numbers(terms)
        for name, text in readable_texts(terms, max(len(lists) - 1, 1) if place else 1):
            label = f"{_shortened(name)} (words)"
            kept += [(label, word) for word in words(text)]
    return derived, embedded


def _shortened(name: str) -> str:
    """The name is hashed again for each word, so a long one would multiply the work."""
    return name if len(name) <= LONG_NAME else f"{name[:LONG_NAME]}...{xxh3_64_hexdigest(name.encode())}"
