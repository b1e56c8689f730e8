"""Backing up and restoring a bandit while the service runs, without holding all of it in memory."""

import json
from collections.abc import AsyncIterator

from driftarm.backup.archive import Header, Reader, Section, Writer
from driftarm.errors import Unavailable
from driftarm.store.connection import Connection
from driftarm.store.registry import Registry
from driftarm.store.staging import KINDS, staged
from driftarm_policies.config import BanditConfig
from driftarm_policies.protocol.errors import Conflict, InvalidInput


async def back_up(connection: Connection, bandit: str) -> AsyncIterator[bytes]:
    async with staged(connection, bandit) as stage:
        await stage.copy()
        writer = Writer()
        yield writer.start(Header(bandit))
        for part in KINDS:
            async for items in stage.read(part):
                yield writer.frame(Section(part, items))
        yield writer.end()


async def restore(
    connection: Connection, bandit: str, chunks: AsyncIterator[bytes], *, replace: bool
) -> bool:
    """Returns whether the bandit is new. Nothing changes until the whole file has been checked."""
    reader, failure = Reader(), None
    async with staged(connection, bandit) as stage:
        await stage.begin()
        async for chunk in chunks:
            for section in reader.feed(chunk):
                try:
                    if not failure:
                        await stage.write(section.part, section.items)
                except Unavailable as error:
                    failure = error  # a damaged file can cause this too, so verify the checksum first
        reader.finish()
        if failure:
            raise failure
        _check_config(reader.meta)

        registry = Registry(connection)
        await registry.add(bandit)
        outcome = await stage.commit(replace=replace)
        await registry.add(bandit)  # again, in case a learner delisted it between
    if outcome == "in_use":
        raise Conflict(
            f"Restoring loses what {bandit!r} has learned since, its open decisions and its stored actions. "
            "To accept that, pass --replace, or add ?replace=true.",
            code="replace_required",
        )
    return outcome == "created"


def _check_config(meta: dict[bytes, bytes]) -> None:
    try:
        BanditConfig.parse(json.loads(meta.get(b"config", b"null")))
    except ValueError as error:
        raise InvalidInput(
            f"This release cannot read the backup's configuration. Upgrade driftarm. {error}",
            code="unknown_format",
        ) from None
