"""The check that no sticky key changes its action while Redis is healthy."""

import threading
import time
from bisect import bisect
from contextlib import contextmanager
from typing import NamedTuple

import redis

ACTIONS = [{"id": f"{i}"} for i in range(20)]
PULSE_SECONDS = 0.005
PULSE_KEYS = "b", "c", "a"  # one in each third of a cluster's slots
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
def watching(under_test, history):
    """Note each time that a write to a primary fails or is slow, by the same way as the replicas'.

    The pauses between writes are timed too. Any proxy is in this process, so when that stalls, as it does to
    encode a large request, the replicas cannot reach Redis.
    """
    stop = threading.Event()

    def watch(shard):
        began = time.monotonic()
        while not stop.is_set():
            url = under_test.primary_urls()[shard]
            with redis.from_url(url, socket_timeout=1, retry=None, protocol=2) as client:
                while url == under_test.primary_urls()[shard] and not stop.wait(PULSE_SECONDS):
                    is_taken, ended = _takes_a_write(client, PULSE_KEYS[shard]), time.monotonic()
                    if not is_taken or ended > began + PULSE_SECONDS + SLOW_SECONDS:
                        history.unhealthy.append((began - 0.1, ended + 0.1))
                    began = ended

    for shard in range(len(under_test.primary_urls())):
        threading.Thread(target=watch, args=[shard]).start()
    try:
        yield
    finally:
        stop.set()


def _takes_a_write(client, key):
    try:
        return client.incr(key)
    except redis.RedisError:
        return False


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
