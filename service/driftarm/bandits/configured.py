"""The bandits that should always exist: `default`, and those of `--config`."""

import logging
import time
from collections.abc import Mapping
from itertools import cycle
from typing import Any

from driftarm.bandits.describing import describe
from driftarm.bandits.managing import Bandits
from driftarm.bandits.registry import Registry
from driftarm.redis.connection import Connection
from driftarm.runtime import metrics
from driftarm_policies.api.errors import NotFound
from driftarm_policies.api.messages import DEFAULT_BANDIT
from driftarm_policies.config import BanditConfig

NAMES_A_SECOND = 1_000  # the most that a worker reads, to know what there was before a loss

log = logging.getLogger(__name__)


class ConfiguredBandits:
    def __init__(self, connection: Connection, configured: Mapping[str, dict[str, Any]]) -> None:
        self._bandits, self._registry = Bandits(connection), Registry(connection)
        self._connection = connection
        self._given = {name: BanditConfig.parse(fields) for name, fields in configured.items()}
        self._configs = {DEFAULT_BANDIT: BanditConfig()} | self._given
        self._rotation = cycle(self._configs)
        self._listed, self._list_at = list[str](), 0.0

    async def create_missing(self) -> None:
        for name, config in self._configs.items():
            if await self._bandits.create(name, config) or name not in self._given:
                continue
            if (await describe(self._connection, name)).config != config.model_dump():
                log.warning(
                    "The bandit %s differs from --config, and is left as it is. Run `driftarm apply`.", name
                )

    async def recreate_lost(self) -> None:
        """Create again those that are gone though nobody deleted them, and note what went with them."""
        # The list is read first, so one that a loss has emptied never replaces the one from before it.
        listed = await self._registry.names() if time.monotonic() >= self._list_at else None
        if lost := await self._registry.lost(list(self._configs)):
            await self._registry.note_losses([*lost, *self._listed])
        elif listed is not None:
            self._listed, self._list_at = listed, time.monotonic() + len(listed) / NAMES_A_SECOND
        for name in lost:
            if await self._bandits.create(name, self._configs[name]):
                metrics.BANDITS_RECREATED.inc()
                log.warning(
                    "Redis has lost the bandit %s, so it was created again and has learned nothing. "
                    "Other bandits may be gone too. Restore them from backups.",
                    name,
                )

    async def check_next(self) -> None:
        """On a cluster, a bandit's node can lose it while another node still lists it."""
        name = next(self._rotation)
        try:
            await describe(self._connection, name)
        except NotFound:
            await self._bandits.delist(name)
        else:
            await self._registry.unmark_deleted(name)
