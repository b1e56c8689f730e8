"""A record as Redis holds it: a head that Lua writes, and then the record, compressed.

Records are too small to compress alone, but each is much like the one before. So a worker takes one of them
as a dictionary for those that follow, and Redis keeps that beside them.
"""

import struct
from functools import lru_cache
from typing import Self

import lz4.block  # type: ignore[import-untyped]
import msgspec
from msgspec import Struct
from xxhash import xxh3_64_digest

from driftarm_policies.join.record import Outcome, Record
from driftarm_policies.join.reducer import Reduction, reduce
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.offers.forms import NamedChoice
from driftarm_policies.offers.terms import Terms
from driftarm_policies.storage.codec import encoder
from driftarm_policies.storage.records import load_outcomes, load_record

HEAD = struct.Struct(">dd8s")  # its time, its offset in the log or -1, and the first bytes of its dictionary
DICTIONARY_BYTES = 1_024  # each call carries it
RECORDS_PER_DICTIONARY = 1_024


class Seen(Struct, gc=False):
    """A decision as a worker last saw it in Redis."""

    time: int
    record: Record
    size: int  # of the record, as stored
    dictionary: bytes
    outcomes: list[Outcome]
    outcomes_length: int  # as stored. They only grow, so this tells whether they have changed.

    @classmethod
    def read(cls, stored: bytes, outcomes: bytes, dictionary: bytes) -> Self:
        try:
            record = load_record(lz4.block.decompress(stored[HEAD.size :], dict=dictionary))
        except (lz4.block.LZ4BlockError, ValueError) as error:
            raise msgspec.DecodeError(f"A record is damaged: {error}") from None
        listed = load_outcomes(outcomes) if outcomes else []
        return cls(int(HEAD.unpack_from(stored)[0]), record, len(stored), dictionary, listed, len(outcomes))

    def age(self, now: float) -> float:
        """In seconds, as the reducer takes it."""
        return (now - self.time) / 1e6

    def reduced(self, now: float) -> Reduction:
        return reduce(self.record, self.outcomes, self.age(now))


class Dictionaries:
    """Those that one worker makes for one bandit."""

    def __init__(self) -> None:
        self._current, self._records = b"", 0

    def for_next(self, record: Record, *, is_personal: bool) -> bytes:
        """A bandit's first requests are often trials by hand, so the first dictionaries are soon replaced.

        A dictionary outlasts its record, so it must hold nothing that erasing a unit is to remove.
        """
        if self._records % RECORDS_PER_DICTIONARY == 0 or self._records in (16, 128):
            packed = encoder.encode(_without_values(record) if is_personal else record)[:DICTIONARY_BYTES]
            self._current = xxh3_64_digest(packed) + packed
        self._records += 1
        return self._current


def _without_values(record: Record) -> Record:
    """What is left is the rules, the ids of actions, and the names of features."""

    def names(terms: Terms) -> Terms:
        return [(name, 0.0 if isinstance(value, float) else "") for name, value in terms]

    tickets: list[Ticket | None] = []
    for ticket in record.tickets:
        if ticket and isinstance(choice := ticket.choice, NamedChoice):
            blank = NamedChoice(choice.id, *map(names, (choice.context, choice.features, choice.sample)))
            tickets.append(Ticket(blank, ticket.probability, ticket.offered, ticket.block, ticket.version))
    return Record(None, record.rules, record.draw, tickets, names(record.context), record.deferred)


@lru_cache(maxsize=1_024)
def dictionaries_of(bandit: str) -> Dictionaries:
    return Dictionaries()


def compress(packed: bytes, dictionary: bytes) -> bytes:
    compressed: bytes = lz4.block.compress(packed, dict=dictionary)
    return compressed
