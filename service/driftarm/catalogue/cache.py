"""A worker's copies of stored actions, already flattened. It holds only those that have been offered."""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from sys import getsizeof
from typing import NamedTuple

from driftarm.catalogue import versions as catalogue
from driftarm.catalogue.versions import NO_VERSION, VersionGone
from driftarm.redis.connection import Connection, no_answer
from driftarm.runtime import tasks
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.yielding import yielding
from driftarm_policies.api.messages import Action
from driftarm_policies.offers.catalogue import flat_action, offered_ids
from driftarm_policies.offers.reading import FlatAction

FRESH_SECONDS = 0.5  # how long a catalogue is used unchecked
MAX_CATALOGUES = 10_000


class Found(NamedTuple):
    """Offered actions as they were at one version. None stands for one that was not stored."""

    actions: dict[str, FlatAction | None]
    version: bytes
    expires: int  # see `Changes`
    is_whole: bool = True  # false if Redis could not be asked about some of them
    was_read: bool = False  # whether some were not held, and came from Redis just now

    def lacks_any(self, offered: Sequence[str | Action]) -> bool:
        """Of those that are offered by their ids alone."""
        return not all(self.actions.values()) and any(
            isinstance(action, str) and not self.actions.get(action) for action in offered
        )


@dataclass(slots=True, eq=False)
class _Catalogue:
    revision: str = ""
    version: bytes = NO_VERSION
    expires: int = 0
    fresh_until: float = 0.0
    answered: bool = True  # whether Redis answered the last check
    failures: int = 0  # of fetches
    checking: asyncio.Task[None] | None = None
    fetching: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Held actions are filed under this. Replacing it drops them all at once, and they then age out.
    shelf: object = field(default_factory=object)


class ActionCache:
    def __init__(self, connection: Connection, max_bytes: float) -> None:
        """Past `max_bytes`, over all bandits, the least recently offered actions go."""
        self._connection, self._max_bytes = connection, max_bytes
        self._catalogues: dict[str, _Catalogue] = {}
        self._held: OrderedDict[tuple[object, str], tuple[FlatAction | None, int]] = OrderedDict()
        self.bytes = 0

    def mark_stale(self, bandit: str) -> None:
        if known := self._catalogues.get(bandit):
            known.fresh_until, known.checking = 0.0, None  # a check under way may predate the change

    async def find(
        self, bandit: str, revision: str, offered: Sequence[str | Action], deadline: float = math.inf
    ) -> Found:
        """If Redis takes over half the time left until `deadline`, what is held is used as it is."""
        if not (known := self._catalogues.get(bandit)):
            if len(self._catalogues) >= MAX_CATALOGUES:
                del self._catalogues[next(iter(self._catalogues))]
            known = self._catalogues[bandit] = _Catalogue()
        if known.revision != revision:  # the bandit may have been restored, with another catalogue
            known.revision = revision
            self.mark_stale(bandit)
        for _ in range(2):
            if time.monotonic() >= known.fresh_until:
                await self._wait_for_check(
                    bandit, known, math.inf if known.version == NO_VERSION else deadline
                )
            try:
                return await self._gather(bandit, known, offered, may_guess=deadline < math.inf)
            except VersionGone:
                self.mark_stale(bandit)
        raise Unavailable("The catalogue has just been replaced. Send this again.", code="reconfigured")

    async def _gather(
        self, bandit: str, known: _Catalogue, offered: Sequence[str | Action], *, may_guess: bool
    ) -> Found:
        found = Found({}, known.version, known.expires)
        if not (lacking := self._take_held(known, offered_ids(offered), found)):
            return found
        # An action that is more than a bare id can be decided on as it was sent, though not recorded.
        may_guess = may_guess and {a for a in offered if isinstance(a, str)}.isdisjoint(lacking)
        try:
            if known.answered or not may_guess:
                await self._fetch(bandit, known, lacking, found)
                return found._replace(was_read=True)
        except Unavailable:
            if not may_guess:
                raise
        return Found(found.actions, found.version, 0, is_whole=False)

    def _take_held(self, known: _Catalogue, ids: list[str], found: Found) -> list[str]:
        """Returns the ids that are not held."""
        if known.version != found.version:
            return ids
        lacking, held, shelf = [], self._held, known.shelf
        for action_id in ids:
            if entry := held.get(key := (shelf, action_id)):
                held.move_to_end(key)
                found.actions[action_id] = entry[0]
            else:
                lacking.append(action_id)
        return lacking

    async def _fetch(self, bandit: str, known: _Catalogue, lacking: list[str], found: Found) -> None:
        failures = known.failures
        while lacking:
            async with known.fetching:  # so that requests that lack the same actions fetch them once
                if not (lacking := self._take_held(known, lacking, found)):
                    return
                if known.failures != failures:  # or each in the queue would wait out a timeout of its own
                    raise no_answer()
                try:
                    page = await catalogue.read_actions(self._connection, bandit, found.version, lacking)
                except Unavailable:
                    known.failures += 1
                    raise
                async for action_id, packed in yielding(page.items()):
                    found.actions[action_id] = action = flat_action(packed) if packed else None
                    if known.version == found.version:
                        self._hold((known.shelf, action_id), action)
            lacking = [action_id for action_id in lacking if action_id not in page]

    async def _wait_for_check(self, bandit: str, known: _Catalogue, deadline: float) -> None:
        if not known.checking or known.checking.done():
            known.checking = tasks.spawn("catalogue", self._check(bandit, known))
        stopwatch = self._connection.stopwatch
        try:
            await stopwatch.wait(known.checking, stopwatch.halfway_to(deadline))
        except (Unavailable, TimeoutError):
            if deadline == math.inf:
                raise
            # The next requests need not all wait for Redis too.
            known.answered, known.fresh_until = False, time.monotonic() + FRESH_SECONDS

    async def _check(self, bandit: str, known: _Catalogue) -> None:
        while True:
            asked, asked_at = known.version, time.monotonic()
            changes = await catalogue.changes_since(self._connection, bandit, asked)
            if known.version == asked:  # or else another check overtook this one
                break
        if changes.ids is None:
            known.shelf = object()
        for action_id in changes.ids or ():
            self._release((known.shelf, action_id))
        known.version, known.expires, known.answered = changes.version, changes.expires, True
        if known.checking is asyncio.current_task():
            known.fresh_until = asked_at + FRESH_SECONDS

    def _hold(self, key: tuple[object, str], action: FlatAction | None) -> None:
        self._release(key)
        self._held[key] = action, (size := _size(key[1], action))
        self.bytes += size
        while self.bytes > self._max_bytes:
            self._release(next(iter(self._held)))

    def _release(self, key: tuple[object, str]) -> None:
        if entry := self._held.pop(key, None):
            self.bytes -= entry[1]


def _size(action_id: str, action: FlatAction | None) -> int:
    """About the bytes of the entry's Python objects."""
    size = 250 + getsizeof(action_id)
    if action:
        size += 300 + 32 * len(action.features or ())
        size += sum(130 + getsizeof(name) + getsizeof(value) for name, value in action.terms)
    return size
