"""The list of bandits, and the schedule by which learners visit those with work due.

On a cluster these keys are on another node than a bandit's own, so they cannot change in one step with
it. They can therefore be briefly wrong, and are repaired over time: every listed bandit is visited now and
then, and a visit to one that does not exist takes it off the list.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from driftarm.redis.connection import Argument, Connection
from driftarm.redis.keys import REGISTRY, REGISTRY_KEYS
from driftarm.redis.scripts import Script
from driftarm_policies.api.errors import InvalidInput

STEP, READ = Script("bandits/registry", REGISTRY), Script("bandits/registry", REGISTRY, only_reads=True)
MAX_BANDITS = 10_000
MAX_NAMES_PER_CALL = 1_000
LOSS_MS = 7 * 86_400_000  # for which a loss is reported


class Loss(NamedTuple):
    name: str
    time: float
    is_missing: bool  # or else it has been restored, or created again


class Registry:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def add(self, name: str) -> None:
        if not await self._run("add", name, MAX_BANDITS):
            raise InvalidInput(
                f"There are {MAX_BANDITS} bandits already. Delete one.", code="too_many_bandits"
            )

    async def remove(self, name: str) -> None:
        await self._run("remove", name)

    async def mark_deleted(self, name: str) -> None:
        """Call this before a bandit is deleted, so that no worker takes it for lost."""
        await self._run("mark_deleted", name, MAX_BANDITS)

    async def unmark_deleted(self, name: str) -> None:
        """Call this on seeing that the bandit exists. `add` can't do it, since the creation may yet fail."""
        await self._run("unmark_deleted", name)

    async def lost(self, names: Sequence[str]) -> list[str]:
        """Those of `names` that are neither listed nor marked as deleted."""
        lost: list[bytes] = []
        for start in range(0, len(names), MAX_NAMES_PER_CALL):
            lost += await self._run("lost", *names[start : start + MAX_NAMES_PER_CALL], script=READ)
        return [name.decode() for name in lost]

    async def note_losses(self, names: Sequence[str]) -> None:
        for start in range(0, len(names), MAX_NAMES_PER_CALL):
            await self._run("note_losses", LOSS_MS, *names[start : start + MAX_NAMES_PER_CALL])

    async def losses(self) -> list[Loss]:
        found = await self._run("losses", LOSS_MS, script=READ)
        return [Loss(name.decode(), ms / 1000, bool(is_missing)) for name, ms, is_missing in found]

    async def forget_losses(self) -> None:
        await self._run("forget_losses")

    async def names(self, *, after: str = "", limit: int = MAX_BANDITS) -> list[str]:
        return [name.decode() for name in await self._run("list", after, limit, script=READ)]

    async def claim(self, *, woken: Iterable[str], most: int, claim_ms: int) -> tuple[int, list[str]]:
        """Make the `woken` bandits due, and claim up to `most` of those that are due.

        Returns the claim, to pass to `finish`, and the names claimed.
        """
        claim, names = await self._run("claim", most, claim_ms, *woken)
        return claim, [name.decode() for name in names]

    async def finish(self, name: str, *, claim: int, idle_ms: int) -> None:
        await self._run("finish", name, claim, idle_ms)

    async def elect_reporter(self, replica: str, *, lease_ms: int) -> bool:
        """Whether `replica` is the one that reports the gauges. A lease of 0 gives up the job."""
        return bool(await self._run("report", replica, lease_ms))

    async def keep_stage(self, bandit: str, stage: str, seconds: float) -> None:
        """Note that a bandit has staged keys, which are abandoned once so long has passed."""
        await self._run("keep_stage", f"{bandit} {stage}", round(1000 * seconds))

    async def drop_stage(self, bandit: str, stage: str) -> None:
        await self._run("drop_stage", f"{bandit} {stage}")

    async def abandoned_stages(self) -> list[list[str]]:
        """Some of them, each as its bandit and its name."""
        return [each.decode().split() for each in await self._run("abandoned_stages", script=READ)]

    async def _run(self, *arguments: Argument, script: Script = STEP) -> Any:
        return await self._connection.run(script, REGISTRY_KEYS, *arguments)
