"""The embedded server's `maxmemory`. At it, Redis refuses writes, where the kernel would kill the server."""

import logging
import os
from contextlib import suppress
from pathlib import Path

# The rest is for the workers, and for the pages that are copied while the append-only file is rewritten.
DEFAULT_SHARE = 0.5
NEARLY_FULL = 0.8
HEADROOM = 1.5  # times the data, where that has outgrown the default

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"

log = logging.getLogger(__name__)


def default_limit() -> int:
    """In bytes: a share of the machine's memory, or of the container's if that is less."""
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # "max" means no limit
            sizes.append(int(Path(path).read_text()))
    return int(DEFAULT_SHARE * min(sizes))


def limit_for(used: int, megabytes: int | None) -> int:
    """The limit in bytes, for a server that has loaded `used`. Only the default gives way to the data."""
    limit = default_limit() if megabytes is None else megabytes * 10**6
    if not limit or used < NEARLY_FULL * limit:
        return limit
    if megabytes is None:
        limit = int(HEADROOM * used)
        log.warning(
            "The embedded server holds %.0f MB, too much for its default limit of half the memory. "
            "Its limit is %.0f MB instead. Set --redis-megabytes to choose one.",
            used / 1e6,
            limit / 1e6,
        )
    else:
        log.warning(
            "The embedded server holds %.0f MB, and --redis-megabytes is %d. At that limit, decisions go "
            "unrecorded and rewards are refused.",
            used / 1e6,
            megabytes,
        )
    return limit
