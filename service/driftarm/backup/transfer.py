"""Backing up and restoring a bandit while the service runs, without holding all of it in memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec.json import encode

from driftarm.backup.archive import Header, Reader, Section, Writer
from driftarm.backup.contents import KEYS, Checker
from driftarm.bandits.configs import dump_config, load_config
from driftarm.bandits.describing import condition_of, read_fields
from driftarm.bandits.partition import count_partitions, on_each, positions, read_home, run_on_partition
from driftarm.bandits.registry import Registry
from driftarm.bandits.staging import KeyEntry, Stage, place_of, staged, transfer_lost
from driftarm.bandits.totals import Fields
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

    The home is copied first, and no stream is cut meanwhile. So the partitions' copies have every lesson that
    the home's lacks, and together they make one consistent bandit.
    """
    async with staged(connection, bandit) as stage:
        stage.partitions = await count_partitions(connection, bandit)
        numbers = range(stage.partitions)
        await on_each(numbers, lambda n: run_on_partition(connection, bandit, PIN, stage.name, partition=n))
        places = {each: [place_of(name) for name in KEYS if name in each.names] for each in (HOME, PARTITION)}
        generation, position, config = await stage.run(COPY, HOME, "begin", stage.name, 0, *places[HOME])
        pins = stage.name, place_of("pins")
        copied = await on_each(
            numbers, lambda n: stage.run(COPY, PARTITION, "begin", *pins, *places[PARTITION], partition=n)
        )
        # It may have been reset or restored in between, or given more partitions.
        if (
            any(followed != generation for followed, *_ in copied)
            or _partitions_in(config) > stage.partitions
        ):
            raise transfer_lost()
        yield _file(stage, bandit, positions(position or b"", stage.partitions))


def _partitions_in(config: bytes | None) -> int:
    """A damaged bandit can still be backed up."""
    try:
        return load_config(config or b"").partitions
    except ValueError:
        return 1


async def _file(stage: Stage, bandit: str, learned_until: list[bytes]) -> AsyncIterator[bytes]:
    writer = Writer()
    yield writer.start(Header(bandit))
    for name in KEYS:
        for number, position in enumerate(learned_until if name in PARTITION.names else learned_until[:1]):
            async for items in stage.read(COPY, name, position if name == "stream" else b"0", number):
                yield writer.frame(Section(name, items, number))
    yield writer.end()


async def restore(
    connection: Connection, bandit: str, chunks: AsyncIterator[bytes], *, replace: bool
) -> bool:
    """Returns whether the bandit is new. Nothing changes until the whole file has been checked."""
    checker, registry = Checker(), Registry(connection)
    async with staged(connection, bandit) as stage:
        await stage.begin()
        async for entries, partition in checked_sections(chunks, checker):
            await stage.write(entries, partition)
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
            # The logs are kept, so a backup with a smaller limit or fewer partitions must not cut them.
            logged, allowed = (int(present.get(field, 0)) / 1e6 for field in ("log_end", "log_bytes"))
            roomier: dict[str, float] = {}
            if min(logged, allowed) > config.log_megabytes:
                roomier["log_megabytes"] = allowed
            if (partitions := max(int(present.get("partitions", 1)), config.partitions)) > config.partitions:
                roomier["partitions"] = partitions
            if roomier:
                wider = config.model_copy(update=roomier)
                raised = checker.repartitioning.after(config, wider, int(present["now"]) / 1e6)
                await stage.write(
                    [("meta", [b"config", dump_config(wider), b"repartitioning", encode(raised)])]
                )
            await stage.begin_partitions(partitions)
            [seen] = await read_home(connection, bandit, "revision")
            if await stage.commit(seen=seen, catalogue="continue" if logged and allowed else "replace"):
                break
        else:
            message = "The bandit or its stored actions keep changing, so nothing was restored. Try again."
            raise Unavailable(message, code="reconfigured")
        await registry.add(bandit)  # again, in case a learner delisted it between
    return not present


async def checked_sections(
    chunks: AsyncIterator[bytes], checker: Checker
) -> AsyncIterator[tuple[list[KeyEntry], int]]:
    """What is to be stored of each section of a file, in today's format, and in which partition."""
    reader = Reader()
    async for chunk in chunks:
        for section in reader.feed(chunk):
            read = yielding(checker.upgrade.entries(section.key, section.items))
            number = section.partition
            yield [each async for entry in read for each in checker.add(section.key, entry, number)], number
    reader.finish()


async def _is_in_use(connection: Connection, bandit: str, fields: Fields) -> bool:
    return bool(
        condition_of(bandit, fields).info.in_use or (await list_actions(connection, bandit, "", 1)).actions
    )
