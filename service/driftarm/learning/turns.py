"""Shares a worker's time between its learners and its requests."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from driftarm.runtime.yielding import let_others_run

SHORTEST_SECONDS = 0.002
LONGEST_SECONDS = 0.2
UNHURRIED_SECONDS = 0.02  # in a worker that only learns


class Turns:
    """One learner runs at a time, and between turns the requests have time to be answered.

    A turn may last as long as they then took. So learning gets up to half of a busy worker's time.
    In a flood they are mostly being shed, and a longer turn would only leave more to shed before the next.
    """

    def __init__(self, is_flooded: Callable[[], bool] = lambda: False, *, has_requests: bool = True) -> None:
        self._lock, self._is_flooded = asyncio.Lock(), is_flooded
        self._shortest = SHORTEST_SECONDS if has_requests else UNHURRIED_SECONDS

    @asynccontextmanager
    async def next(self) -> AsyncIterator[float]:
        """Yields the turn's length, in seconds."""
        async with self._lock:
            before = time.monotonic()
            await let_others_run()
            others_took = 0 if self._is_flooded() else time.monotonic() - before
            yield min(max(others_took, self._shortest), LONGEST_SECONDS)
