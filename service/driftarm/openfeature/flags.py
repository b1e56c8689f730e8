"""A bandit as a flag: each evaluation is a decision among its stored actions."""

import math
import time
from typing import Any, Literal

import msgspec
from msgspec import Struct

from driftarm.bandits.cache import SnapshotCache
from driftarm.catalogue.cache import FRESH_SECONDS
from driftarm.join.decisions import Decisions
from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME
from driftarm.redis.scripts import Script
from driftarm.runtime import tasks
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.names import checked_name
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_ACTIONS
from driftarm_policies.api.messages import from_json

IDS = Script("catalogue/ids", HOME)
MAX_REMEMBERED = 1_024  # bandits
# The protocol has only a context, so these attributes stand for fields of `/decide`.
FIELDS = {
    "targetingKey": "unit",
    "driftarm.baseline": "baseline",
    "driftarm.sticky": "sticky",
    "driftarm.id": "id",
}


class FlagRequest(Struct):
    """`targetingKey` is the unit, and the other attributes are the context."""

    context: dict[str, Any] = {}


class FlagEvaluation(Struct, omit_defaults=True):
    """`value` and `variant` are the action's id. With none eligible there is no `value`: use your default."""

    key: str
    reason: Literal["SPLIT", "DEFAULT"]
    variant: str
    metadata: dict[str, str | float | bool]
    value: str | None = None


class Flags:
    def __init__(self, connection: Connection, cache: SnapshotCache, decisions: Decisions) -> None:
        self._connection, self._cache, self._decisions = connection, cache, decisions
        self._ids: dict[str, tuple[float, list[str]]] = {}  # until when each bandit's are fresh

    async def evaluate(self, bandit: str, body: bytes) -> FlagEvaluation:
        try:
            context = from_json(body, FlagRequest).context
        except InvalidInput as error:
            raise InvalidInput(str(error), code="invalid_json") from None
        fields = {field: context.pop(attribute, None) for attribute, field in FIELDS.items()}
        if fields["unit"] in (None, ""):
            message = "The context needs a `targetingKey`, since rewards find their decision by it."
            raise InvalidInput(message, code="targeting_key_missing")
        request = {"bandit": bandit, "actions": await self._actions(checked_name(bandit)), "context": context}
        decision = await self._decisions.decide(msgspec.json.encode(request | fields))
        metadata: dict[str, str | float | bool] = {
            "id": decision.id,
            "probability": decision.probability,
            "recorded": decision.recorded,
            **({"group": decision.group} if decision.group else {}),
        }
        if decision.action is None:
            return FlagEvaluation(bandit, "DEFAULT", "", metadata)
        return FlagEvaluation(bandit, "SPLIT", str(decision.action), metadata, str(decision.action))

    def mark_stale(self, bandit: str) -> None:
        if bandit in self._ids:
            self._ids[bandit] = 0.0, self._ids[bandit][1]

    async def _actions(self, bandit: str) -> list[str]:
        """If Redis is slow or away, those that it last gave will do."""
        (fresh_until, ids), stopwatch = self._ids.get(bandit, (0.0, [])), self._connection.stopwatch
        if time.monotonic() >= fresh_until or not ids:
            deadline = stopwatch.halfway_to(self._decisions.deadline()) if ids else math.inf
            try:
                ids = await stopwatch.wait(tasks.spawn("catalogue", self._read(bandit)), deadline)
            except (Unavailable, TimeoutError):
                if not ids:
                    raise
            self._ids[bandit] = time.monotonic() + FRESH_SECONDS, ids
            if len(self._ids) > MAX_REMEMBERED:
                del self._ids[next(iter(self._ids))]
        if not 0 < len(ids) <= MAX_ACTIONS:
            await self._cache.get(bandit)  # in case there is no such bandit
            raise InvalidInput(
                f"A flag chooses among its bandit's stored actions, so that needs 1 to {MAX_ACTIONS:,}. "
                f"Store them with PUT /bandits/{bandit}/actions.",
                code="not_a_flag",
            )
        return ids

    async def _read(self, bandit: str) -> list[str]:
        return [each.decode() for each in await self._connection.run_on(bandit, IDS, MAX_ACTIONS + 1)]
