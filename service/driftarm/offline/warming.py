"""Cutting a log into batches for a warm start.

A batch's mark is a checksum of the whole log up to its end, and the bandit keeps the marks it has taken. So a
second run, or a run on the same log grown longer, starts after the longest part that is known.
"""

from collections.abc import Iterable, Iterator, Set
from hashlib import sha256

import msgspec
import numpy as np

from driftarm.offline.logs import LogFile
from driftarm.serving.imports import MAX_IMPORT
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.deciding import logged_ticket
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.protocol.logged import LoggedDecision
from driftarm_policies.protocol.offer import check_vector_length
from driftarm_policies.protocol.reading import read_offer

BATCH_BYTES = 2**19

Lines = Iterable[tuple[int, LoggedDecision]]


def check_log(source: LogFile, lines: Lines, config: BanditConfig, marks: Set[str]) -> tuple[int, int]:
    """Refuse a log with any line that the bandit cannot learn. Returns how many it has had, of how many."""
    snapshot, rng = first_snapshot(config.policy, 0), np.random.default_rng(0)
    known = count = 0
    for count, (line, logged, _, mark) in enumerate(_marked(lines), 1):
        with source.blame(line):
            logged_ticket(config, snapshot, offer := read_offer(logged), logged, rng)
        snapshot.counters.vector_length = check_vector_length(
            offer.vector_length, snapshot.counters.vector_length
        )
        known = count if mark in marks else known
    return known, count


def batches(lines: Lines, *, skip: int) -> Iterator[dict[str, object]]:
    """The bodies for `POST /bandits/{name}/imports`."""
    batch, size, mark = list[msgspec.Raw](), 0, ""
    for count, (_, _, encoded, mark) in enumerate(_marked(lines), 1):
        if count > skip:
            batch.append(msgspec.Raw(encoded))
            size += len(encoded)
        if len(batch) == MAX_IMPORT or size > BATCH_BYTES:
            yield {"mark": mark, "decisions": batch}
            batch, size = [], 0
    if batch:
        yield {"mark": mark, "decisions": batch}


def _marked(lines: Lines) -> Iterator[tuple[int, LoggedDecision, bytes, str]]:
    checksum = sha256()
    for line, logged in lines:
        # Not the other actions: a CSV file's list of them grows with the file.
        chosen = next((each for each in logged.actions or () if each.id == logged.action), logged.action)
        facts = (logged.id, logged.context or None, chosen, logged.probability, logged.reward)
        checksum.update(msgspec.json.encode(facts, order="sorted"))
        yield line, logged, msgspec.json.encode(logged), checksum.hexdigest()[:32]
