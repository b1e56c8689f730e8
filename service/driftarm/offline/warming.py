"""Cutting a log into batches for a warm start.

A batch's id (`mark` in the API) is a checksum of the whole log up to the batch's end, and the bandit keeps
the ids that it has imported. So a second run, or a run on the same log grown longer, can skip the lines
that were already imported.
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


def check_log(source: LogFile, lines: Lines, config: BanditConfig, batch_ids: Set[str]) -> tuple[int, int]:
    """Refuse a log with any line that the bandit cannot learn.

    Returns the number of lines already imported, and the number of lines in all.
    """
    snapshot, rng = first_snapshot(config.policy, 0), np.random.default_rng(0)
    known = count = 0
    for count, (line, logged, _, batch_id) in enumerate(_with_batch_ids(lines), 1):
        with source.errors_at_line(line):
            logged_ticket(config, snapshot, offer := read_offer(logged), logged, rng)
        snapshot.counters.vector_length = check_vector_length(
            offer.vector_length, snapshot.counters.vector_length
        )
        known = count if batch_id in batch_ids else known
    return known, count


def batches(lines: Lines, *, skip: int) -> Iterator[dict[str, object]]:
    """The bodies for `POST /bandits/{name}/imports`."""
    batch, size, batch_id = list[msgspec.Raw](), 0, ""
    for count, (_, _, encoded, batch_id) in enumerate(_with_batch_ids(lines), 1):
        if count > skip:
            batch.append(msgspec.Raw(encoded))
            size += len(encoded)
        if len(batch) == MAX_IMPORT or size > BATCH_BYTES:
            yield {"mark": batch_id, "decisions": batch}
            batch, size = [], 0
    if batch:
        yield {"mark": batch_id, "decisions": batch}


def _with_batch_ids(lines: Lines) -> Iterator[tuple[int, LoggedDecision, bytes, str]]:
    checksum = sha256()
    for line, logged in lines:
        # The checksum leaves out the other actions, because for a CSV file their list grows with the file.
        spelled = (each for each in logged.actions or () if not isinstance(each, str))
        chosen = next((each for each in spelled if each.id == logged.action), logged.action)
        facts = (logged.id, logged.context or None, chosen, logged.probability, logged.reward)
        checksum.update(msgspec.json.encode(facts, order="sorted"))
        yield line, logged, msgspec.json.encode(logged), checksum.hexdigest()[:32]
