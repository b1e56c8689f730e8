"""A bandit's checkpoints in Redis: taking, listing and thinning them, and rolling back to one."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, starmap
from secrets import token_hex
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from driftarm.bandits import configs
from driftarm.bandits.partition import sync
from driftarm.bandits.receipts import Once, unless_reused
from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME
from driftarm.redis.scripts import Script
from driftarm_policies.api.checkpoints import (
    INTERVAL,
    Checkpoint,
    CheckpointReason,
    checkpoints_off,
    thinned,
    unknown_checkpoint,
)
from driftarm_policies.api.errors import Conflict
from driftarm_policies.config import BanditConfig
from driftarm_policies.storage.snapshots import Parts

TAKE, DROP = Script("bandits/take_checkpoint", HOME), Script("bandits/drop_checkpoints", HOME)
LIST, ADD = Script("bandits/list_checkpoints", HOME), Script("bandits/add_checkpoint", HOME)
DUE, ROLLBACK = Script("bandits/checkpoint_due", HOME), Script("bandits/rollback", HOME)
_EPOCH = datetime.fromtimestamp(0, UTC)


class StoredCheckpoint(Struct):
    """What `checkpoints.lua` writes."""

    microseconds: Annotated[int, Meta(ge=0, le=2**53)]
    version: int
    reason: CheckpointReason
    bytes: int
    status: str
    restored: str | None = None


class CheckpointList(Struct):
    """Oldest first."""

    checkpoints: list[Checkpoint]


class RolledBack(Struct):
    """`undo` is a new checkpoint, of what was replaced."""

    checkpoint: str
    undo: Checkpoint


class Checkpoints:
    def __init__(self, connection: Connection, bandit: str) -> None:
        self._connection, self._bandit = connection, bandit

    async def listed(self) -> list[Checkpoint]:
        """Oldest first."""
        return (await self._read())[1]

    async def take(self, reason: CheckpointReason, once: Once) -> Checkpoint:
        config, _ = await self._read()
        if not config.checkpoints:
            raise checkpoints_off()
        taken = unless_reused(await self._connection.run_on(self._bandit, TAKE, *once, token_hex(8), reason))
        await self.thin()
        return _checkpoint(*taken)

    async def add(self, learned_under: BanditConfig, parts: Parts, status: object) -> str:
        """Keep a snapshot that another bandit learned. Returns its checkpoint's id."""
        while True:
            stored, _ = await self._connection.run_on(self._bandit, LIST)
            if differing := learned_under.incompatible_with(configs.load_config(stored)):
                message = (
                    f"This model was learned with another {' and '.join(differing)}, so it cannot be used."
                )
                raise Conflict(message, code="other_policy")
            described = token_hex(8), msgspec.json.encode(status)
            if await self._connection.run_on(self._bandit, ADD, stored, *described, *chain(*parts.items())):
                return described[0]

    async def take_if_due(self) -> None:
        if await self._connection.run_on(self._bandit, DUE, INTERVAL // timedelta(microseconds=1)):
            with suppress(Conflict):  # it keeps none
                await self.take("automatic", Once())

    async def roll_back(self, checkpoint_id: str, once: Once) -> Checkpoint:
        """Returns a new checkpoint, of what was replaced."""
        ids = checkpoint_id, token_hex(8), token_hex(8), token_hex(8)
        if not (undo := unless_reused(await self._connection.run_on(self._bandit, ROLLBACK, *once, *ids))):
            raise unknown_checkpoint(checkpoint_id)
        await sync(self._connection, self._bandit)
        await self.thin()
        return _checkpoint(*undo)

    async def thin(self) -> None:
        config, listed = await self._read()
        if dropped := set(listed) - set(thinned(listed, config.checkpoints)):
            await self._connection.run_on(self._bandit, DROP, *(each.id for each in dropped))

    async def _read(self) -> tuple[BanditConfig, list[Checkpoint]]:
        config, pairs = await self._connection.run_on(self._bandit, LIST)
        return configs.load_config(config), sorted(starmap(_checkpoint, pairs), key=lambda each: each.time)


def parts_by_checkpoint(fields: dict[bytes, bytes]) -> dict[bytes, Parts]:
    """The snapshots among the fields of the hash `checkpoints`."""
    found: dict[bytes, Parts] = {}
    for field, value in fields.items():
        checkpoint_id, is_part, part = field.partition(b"/")
        if is_part:
            found.setdefault(checkpoint_id, {})[part] = value
    return found


def _checkpoint(checkpoint_id: bytes, described: bytes) -> Checkpoint:
    about = msgspec.json.decode(described, type=StoredCheckpoint)
    time = _EPOCH + timedelta(microseconds=about.microseconds)
    return Checkpoint(checkpoint_id.decode(), time, about.version, about.reason, about.bytes, about.restored)
