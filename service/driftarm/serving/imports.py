"""Warm starts: decisions logged elsewhere become tickets, and reach the learner through the stream."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct, field

from driftarm.errors import Unavailable, learner_behind
from driftarm.serving.decisions import Decisions
from driftarm.serving.pacing import paced
from driftarm.store.catalogue import has_catalogue
from driftarm.store.connection import Connection
from driftarm.store.log import import_tickets
from driftarm_policies.engine.deciding import logged_ticket
from driftarm_policies.protocol.catalogue import with_stored
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.logged import LoggedDecision
from driftarm_policies.protocol.messages import Acknowledgement
from driftarm_policies.protocol.offer import check_vector_length, wrong_vector_length
from driftarm_policies.protocol.reading import read_offer
from driftarm_policies.storage.tickets import dump_ticket

MAX_IMPORT = 500
MAX_BACKLOG = 20_000  # live rewards wait behind these, and must not be crowded out


class Import(Struct, forbid_unknown_fields=True):
    """Logged decisions to learn from. A second batch with the same `mark` is a duplicate."""

    batch_id: Annotated[str, Meta(min_length=1, max_length=64)] = field(name="mark")
    decisions: Annotated[list[LoggedDecision], Meta(min_length=1, max_length=MAX_IMPORT)]


async def take_import(
    connection: Connection, decisions: Decisions, bandit: str, batch: Import, max_backlog: int
) -> Acknowledgement:
    """Queue the whole batch for the learner, or refuse all of it."""
    copy, rng = await decisions.cache.get(bandit), np.random.default_rng()
    revision = copy.revision
    decisions.actions.mark_stale(bandit)
    tickets, length = [], 0
    async for number, logged in paced(enumerate(batch.decisions)):
        found = (
            await decisions.actions.find(bandit, revision, logged.actions or ())
            if has_catalogue(revision)
            else None
        )
        copy = decisions.cache.if_fresh(bandit) or await decisions.cache.get(bandit)
        try:
            offer = read_offer(with_stored(logged, found.actions) if found else logged)
            length = check_vector_length(offer.vector_length, length)
            ticket = logged_ticket(copy.config, copy.snapshot, offer, logged, rng)
        except InvalidInput as error:
            raise InvalidInput(f"In `decisions[{number}]`: {error}") from None
        tickets.append((dump_ticket(ticket), logged.reward))

    outcome = await import_tickets(
        connection,
        bandit,
        tickets,
        batch_id=batch.batch_id,
        revision=revision,
        vector_length=length,
        max_backlog=min(max_backlog // 2 + 1, MAX_BACKLOG),
    )
    match outcome:
        case ("accepted", _):
            return Acknowledgement("accepted")
        case ("duplicate", _):
            return Acknowledgement("duplicate")
        case ("vector_length", int(pinned)):
            raise wrong_vector_length(length, pinned)
        case ("too_many_imports", most):
            raise InvalidInput(f"This bandit has taken {most!r} batches, the most it can tell apart.")
        case ("overloaded", _):
            raise learner_behind()
    raise Unavailable("The bandit has just been reconfigured. Send this again.", code="reconfigured")
