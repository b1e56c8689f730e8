"""The check that no sticky key changes its action while Redis is healthy."""

import threading
import time
from bisect import bisect
from contextlib import contextmanager
from typing import NamedTuple

import redis

ACTIONS = [{"id": f"{i}"} for i in range(20)]
PULSE_SECONDS = 0.005
SLOW_SECONDS = 0.025  # for one write. A sticky repeat takes up to three calls, within 100 ms.


class Answer(NamedTuple):
    asked_at: float
    answered_at: float
    key: str
    action: str
    recorded: bool


def question(rng):
    """The keys change each second, so that some are first asked for in every fault."""
    return {"actions": ACTIONS, "sticky": f"{int(time.monotonic()) - rng.randrange(3)}"}


@contextmanager
def watching(proxy, history):
    """Note each time that a write to Redis fails or is slow, by the same way as the replicas'.

    The pauses between writes are timed too. The proxy is in this process, so when that stalls, as it does to
    encode a large request, the replicas cannot reach Redis.
    """
    stop = threading.Event()

    def watch():
        with redis.from_url(proxy.url, socket_timeout=1, retry=None, protocol=2) as client:
            began = time.monotonic()
            while not stop.wait(PULSE_SECONDS):
                try:
                    is_well = client.incr("pulse") and time.monotonic() < began + PULSE_SECONDS + SLOW_SECONDS
                except redis.RedisError:
                    is_well = False
                ended = time.monotonic()
                if not is_well:
                    history.unhealthy.append((began - 0.1, ended + 0.1))
                began = ended

    threading.Thread(target=watch if proxy else None).start()
    try:
        yield
    finally:
        stop.set()


def repeats(history):
    """Each key's first answer, with each later one. A recorded answer counts however Redis was."""
    first, losses = {}, sorted(time for span in history.losses for time in span)
    for answer in sorted(history.sticky):
        era = bisect(losses, answer.asked_at)
        is_excused = not answer.recorded and any(
            began < answer.answered_at and answer.asked_at < ended for began, ended in history.unhealthy
        )
        is_judged = era % 2 == 0 and era == bisect(losses, answer.answered_at) and not is_excused
        if is_judged and (earlier := first.setdefault((era, answer.key), answer)) is not answer:
            yield earlier, answer
