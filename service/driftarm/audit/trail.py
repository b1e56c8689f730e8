"""The audit: an entry for each change that a person or a deployment made. It outlives the bandit."""

import logging
from collections.abc import Collection
from contextvars import ContextVar
from datetime import UTC, datetime
from itertools import islice

import msgspec
from msgspec import Struct

from driftarm.redis.connection import Connection
from driftarm.redis.keys import REGISTRY, REGISTRY_KEYS
from driftarm.redis.replication import Primary
from driftarm.redis.scripts import Script

ADD, READ = Script("audit/add", REGISTRY), Script("audit/read", REGISTRY)
CURSOR_PATTERN = "([0-9]{16})?"
MAX_LETTERS, MAX_NAMED = 1_000, 5

# The name of the request's key. What a worker does outside any request, it does for `serve`.
WHO = ContextVar("who", default="driftarm serve")

log = logging.getLogger(__name__)


class Change(Struct):
    """`who` is the name of the key that was used."""

    time: datetime
    who: str
    bandit: str
    change: str


class Audit(Struct):
    """Pass `next` as `after` for the following page, until it is null."""

    changes: list[Change]
    next: str | None


async def note_change(connection: Connection, bandit: str, change: str, change_id: str = "") -> None:
    """Call it once the change is made. It goes to the server's log first, in case Redis then fails.

    If a retry is answered from a receipt, pass an id that is in the receipt. Each id has one entry.
    """
    who, change = WHO.get(), change if len(change) <= MAX_LETTERS else f"{change[:MAX_LETTERS]}…"
    log.info("Audit of %s, by %s: %s", bandit, who, change)
    entry = msgspec.json.encode({"who": who, "bandit": bandit, "change": change})
    primary = await connection.run(ADD, REGISTRY_KEYS, bandit, entry, change_id)
    await connection.confirm(REGISTRY_KEYS[0], Primary(*primary))


async def read_audit(
    connection: Connection, bandit: str | None, after: str, limit: int, *, latest: bool
) -> Audit:
    members = await connection.run(READ, REGISTRY_KEYS, bandit or "*", after, limit + 1, int(latest))
    changes, cursor = [], b""
    for member in members[:limit]:
        _, cursor, _, entry = member.split(b" ", 3)
        changes.append(Change(datetime.fromtimestamp(int(cursor) / 1e6, UTC), **msgspec.json.decode(entry)))
    return Audit(changes, cursor.decode() if len(members) > limit else None)


def some_of(descriptions: Collection[str]) -> str:
    """The first few, and how many more there are."""
    more = len(descriptions) - MAX_NAMED
    return ", ".join(islice(descriptions, MAX_NAMED)) + (f" and {more:,} more" if more > 0 else "")
