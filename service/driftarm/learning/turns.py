"""Shares a worker's time between its learners and its requests."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SHORTEST_SECONDS = 0.002
LONGEST_SECONDS = 0.2


class Turns:
    """One learner runs in each pass of the event loop, so a request waits for one turn at most.

    A turn may last as long as the requests took in the previous pass. So learning gets up to half of a busy
    worker's time.
    """

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def next(self) -> AsyncIterator[float]:
        """Yields the time at which the turn ends."""
        async with self._lock:
            before = time.monotonic()
            await asyncio.sleep(0)
            now = time.monotonic()
            yield now + min(max(now - before, SHORTEST_SECONDS), LONGEST_SECONDS)
