"""Backing up and restoring a bandit while the service runs, without holding all of it in memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from driftarm.backup.archive import Header, Reader, Section, Writer
from driftarm.backup.contents import KEYS, Checker
from driftarm.bandits.configs import dump_config
from driftarm.bandits.describing import Fields, condition_of, read_fields
from driftarm.bandits.partition import read_home, run_on_partition
from driftarm.bandits.registry import Registry
from driftarm.bandits.staging import KeyEntry, Stage, place_of, staged, transfer_lost
from driftarm.catalogue.versions import list_actions
from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME, PARTITION
from driftarm.redis.scripts import Script
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.yielding import yielding
from driftarm_policies.api.errors import Conflict

PIN, COPY = Script("backup/pin", PARTITION), Script("backup/copy")
COMMIT_TRIES = 5


@asynccontextmanager
async def back_up(connection: Connection, bandit: str) -> AsyncIterator[AsyncIterator[bytes]]:
    """The file's bytes. Redis holds a copy of the bandit until the context ends.

    The home is copied first, and the stream is not cut meanwhile. So the partition's copy has every lesson
    that the home's lacks, and the two make one consistent bandit.
    """
    async with staged(connection, bandit) as stage:
        await run_on_partition(connection, bandit, PIN, stage.name)
        places = {each: [place_of(name) for name in KEYS if name in each.names] for each in (HOME, PARTITION)}
        generation, position = await stage.run(COPY, HOME, "begin", stage.name, 0, *places[HOME])
        followed, _ = await stage.run(
            COPY, PARTITION, "begin", stage.name, place_of("pins"), *places[PARTITION]
        )
        if followed != generation:  # it was reset or restored in between
            raise transfer_lost()
        yield _file(stage, bandit, position or b"0")


async def _file(stage: Stage, bandit: str, position: bytes) -> AsyncIterator[bytes]:
    writer = Writer()
    yield writer.start(Header(bandit))
    for name in KEYS:
        async for items in stage.read(COPY, name, position if name == "stream" else b"0"):
            yield writer.frame(Section(name, items))
    yield writer.end()


async def restore(
    connection: Connection, bandit: str, chunks: AsyncIterator[bytes], *, replace: bool
) -> bool:
    """Returns whether the bandit is new. Nothing changes until the whole file has been checked."""
    checker, registry = Checker(), Registry(connection)
    async with staged(connection, bandit) as stage:
        await stage.begin()
        async for entries in checked_sections(chunks, checker):
            await stage.write(entries)
        config, rest = await asyncio.to_thread(checker.finish)
        await stage.write(rest)
        await registry.add(bandit)
        for _ in range(COMMIT_TRIES):
            present = await read_fields(connection, bandit)
            if present and not replace and await _is_in_use(connection, bandit, present):
                raise Conflict(
                    f"Restoring loses what {bandit!r} has learned since, its open decisions and its stored "
                    "actions. To accept that, pass --replace, or add ?replace=true.",
                    code="replace_required",
                )
            # The log is kept, so a backup with a smaller limit must not trim it.
            logged, allowed = (int(present.get(field, 0)) / 1e6 for field in ("log_end", "log_bytes"))
            if min(logged, allowed) > config.log_megabytes:
                roomier = config.model_copy(update={"log_megabytes": allowed})
                await stage.write([("meta", [b"config", dump_config(roomier)])])
            [seen] = await read_home(connection, bandit, "revision")
            if await stage.commit(seen=seen, catalogue="continue" if logged and allowed else "replace"):
                break
        else:
            message = "The bandit or its stored actions keep changing, so nothing was restored. Try again."
            raise Unavailable(message, code="reconfigured")
        await registry.add(bandit)  # again, in case a learner delisted it between
    return not present


async def checked_sections(chunks: AsyncIterator[bytes], checker: Checker) -> AsyncIterator[list[KeyEntry]]:
    """What is to be stored of each section of a file, in today's format."""
    reader = Reader()
    async for chunk in chunks:
        for section in reader.feed(chunk):
            read = yielding(checker.upgrade.entries(section.key, section.items))
            yield [each async for entry in read for each in checker.add(section.key, entry)]
    reader.finish()


async def _is_in_use(connection: Connection, bandit: str, fields: Fields) -> bool:
    return bool(
        condition_of(bandit, fields).info.in_use or (await list_actions(connection, bandit, "", 1)).actions
    )
