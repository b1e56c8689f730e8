"""Creating, changing and deleting bandits."""

from contextlib import suppress
from json import JSONDecodeError
from secrets import token_hex
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from driftarm.audit.trail import note_change
from driftarm.bandits import configs
from driftarm.bandits.checkpoints import Checkpoints
from driftarm.bandits.describing import Condition, condition_of, read_fields
from driftarm.bandits.formats import FORMAT, Unreadable
from driftarm.bandits.partition import run_on_partition, sync
from driftarm.bandits.placement import Repartitioning
from driftarm.bandits.preconditions import Precondition
from driftarm.bandits.receipts import Once, unless_reused
from driftarm.bandits.registry import Registry
from driftarm.bandits.totals import Fields
from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME, PARTITION
from driftarm.redis.scripts import Script
from driftarm.runtime.errors import unknown_bandit
from driftarm.timeline.differences import Difference, differences
from driftarm.timeline.marks import dump_changes
from driftarm_policies.api.errors import Conflict, NotFound
from driftarm_policies.config import BanditConfig, reset_required
from driftarm_policies.engine.snapshot import first_snapshot

PUT, DELETE = Script("bandits/put", HOME), Script("bandits/delete", HOME)
RESTART, RECEIPT = Script("bandits/restart", PARTITION), Script("bandits/receipt", HOME)
END_REPARTITIONING = Script("bandits/end_repartitioning", HOME)
# A decision with no baseline holds back a roll-out until this many have followed it, or for so long.
RECENT_DECISIONS, RECENT_SECONDS = 50, 600


class Options(NamedTuple):
    """How a configuration is to be changed."""

    reset: bool = False  # start from nothing
    force: bool = False  # begin a roll-out, though callers may not be ready for it
    precondition: Precondition = Precondition()
    once: Once = Once()


class Bandits:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._registry = connection, Registry(connection)

    async def create(self, name: str, config: BanditConfig) -> bool:
        """Create the bandit unless it exists, and say whether it was created."""
        return await self._write(name, config, {}, Once())

    async def put(self, name: str, config: BanditConfig, options: Options) -> bool:
        """Create the bandit or replace its configuration, and say whether it was created."""
        while True:
            fields = await read_fields(self._connection, name)
            if await self._replace(name, config, fields, options):
                return not fields

    async def patch(self, name: str, changes: dict[str, Any], options: Options) -> None:
        """Merge `changes` into the configuration. If another write comes first, they are merged into that."""
        while True:
            if not (fields := await read_fields(self._connection, name)):
                raise unknown_bandit(name)
            try:
                config = configs.patched(fields["config"], changes)
            except (KeyError, JSONDecodeError, UnicodeDecodeError):
                raise Unreadable(name, condition_of(name, fields).info.damage) from None
            if await self._replace(name, config, fields, options):
                return

    async def delete(self, name: str, precondition: Precondition) -> None:
        deleted = b"stale"
        while deleted == b"stale":
            precondition.check(name, fields := await read_fields(self._connection, name))
            await self._registry.mark_deleted(name)
            seen = [fields["revision"]] if "revision" in fields else []  # a damaged bandit may have none
            deleted = await self._connection.run_on(name, DELETE, *seen)
        if deleted:
            await note_change(self._connection, name, "deleted it")
        await self.delist(name)
        if not deleted:
            raise unknown_bandit(name)

    async def delist(self, name: str) -> None:
        """Clear away what is left of a bandit that is gone, unless it has been created again meanwhile."""
        with suppress(NotFound):
            return await sync(self._connection, name)
        await self._registry.remove(name)
        if await read_fields(self._connection, name):
            await self._registry.add(name)

    async def restart(self, name: str, once: Once) -> None:
        entry_id = unless_reused(await run_on_partition(self._connection, name, RESTART, *once))
        await note_change(self._connection, name, "restarted its policy", entry_id.decode())

    async def _replace(self, name: str, config: BanditConfig, fields: Fields, options: Options) -> bool:
        """Returns False, and changes nothing, if the bandit has been changed since `fields` were read."""
        if await self._has_receipt(name, options.once, gives_one=False):  # its precondition held then
            await sync(self._connection, name)
            return True
        options.precondition.check(name, fields)
        if options.reset or not fields:
            return await self._write(name, config, fields, options.once)
        if not (old := (condition := condition_of(name, fields)).config):
            raise Unreadable(name, condition.info.damage)
        if config.rollout.needs_baseline and not (old.rollout.needs_baseline or options.force):
            _check_baselines(condition)
        fewer = [f"`partitions` to fewer than {old.partitions}"] * (config.partitions < old.partitions)
        if lost := config.incompatible_with(old) + fewer:
            if condition.info.in_use:
                raise reset_required(lost, repr(name), "Add ?reset=true")
            return await self._write(name, config, fields, options.once)
        if condition.info.config == config.model_dump(mode="json"):
            # Callers may put their configuration each time they start. A new revision would make Redis
            # refuse the decisions in flight.
            await self._registry.add(name)
            await self._has_receipt(name, options.once, gives_one=True)
            return True
        if done := await self._write(name, config, fields, options.once, kept=old):
            await Checkpoints(self._connection, name).thin()
            if config.partitions > old.partitions:
                await self._end_repartitioning_if_unused(name)
        return done

    async def _end_repartitioning_if_unused(self, name: str) -> None:
        """It costs each decision a second call, which is needless if no record was made before it began."""
        fields = await read_fields(self._connection, name)
        if fields and not int(fields.get("decisions", 0)):
            ended = replace(Repartitioning.read(fields.get("repartitioning")), ends=0.0)
            await self._connection.run_on(
                name, END_REPARTITIONING, fields["revision"], msgspec.json.encode(ended)
            )

    async def _has_receipt(self, name: str, once: Once, *, gives_one: bool) -> bool:
        return bool(
            once.key and unless_reused(await self._connection.run_on(name, RECEIPT, *once, int(gives_one)))
        )

    async def _write(
        self, name: str, config: BanditConfig, fields: Fields, once: Once, *, kept: BanditConfig | None = None
    ) -> bool:
        """Unless the bandit has changed since it had these `fields`.

        If what it has learned is to be `kept`, that is its configuration so far.
        """
        keeps_learning, repartitioning = kept is not None, Repartitioning()
        if kept:
            so_far = Repartitioning.read(fields.get("repartitioning"))
            repartitioning = so_far.after(kept, config, int(fields["now"]) / 1e6)
        before = (condition_of(name, fields).info.config if fields else {}) or BanditConfig().model_dump(
            mode="json"
        )
        seen, changed = fields.get("revision", b""), list(differences(before, config.model_dump(mode="json")))
        changes = dump_changes(changed) if keeps_learning else b"null"
        # List the name first, in case this worker dies half-way. List it again afterwards, in case a learner
        # found no such bandit in between and removed the name.
        await self._registry.add(name)
        status = msgspec.json.encode(first_snapshot(config.policy, 0).status(config.policy))
        stored, ids = configs.dump_config(config), (token_hex(8), token_hex(8))
        done = await self._connection.run_on(
            name,
            PUT,
            *once,
            seen,
            int(keeps_learning),
            stored,
            *ids,
            FORMAT,
            status,
            changes,
            msgspec.json.encode(repartitioning),
        )
        if isinstance(unless_reused(done), bytes):  # a receipt for changing nothing has no revision
            words = _in_words(changed, fields, keeps_learning)
            await note_change(self._connection, name, words, done.decode())
            await sync(self._connection, name)
        await self._registry.add(name)
        return bool(done)


def _in_words(changed: list[Difference], fields: Fields, keeps_learning: bool) -> str:
    listed = "; ".join(map(str, changed))
    if keeps_learning:
        return f"changed {listed}"
    verb = "reset it" if fields else "created it"
    return f"{verb}, changing {listed}" if listed else verb


def _check_baselines(condition: Condition) -> None:
    decisions, seconds = condition.since_no_baseline
    if decisions < RECENT_DECISIONS and seconds < RECENT_SECONDS:
        raise Conflict(
            f"A decision of {condition.info.name!r} had no `baseline` {seconds:.0f} s ago, and with this "
            "`rollout` every such request would be refused. Send one from all callers first. If they do by "
            "now, add ?force=true, or --force.",
            code="baseline_missing",
        )
