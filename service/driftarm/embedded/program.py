"""Finds the Valkey program, fetching conda-forge's build into the user's cache on first use."""

import asyncio
import fcntl
import logging
from pathlib import Path

from platformdirs import user_cache_path

from driftarm.errors import CommandError

# Pinned to a minor version, because another may write files that this one cannot read.
VERSION = "9.1"

log = logging.getLogger(__name__)


def valkey_program() -> Path:
    prefix = user_cache_path("driftarm", ensure_exists=True) / f"valkey-{VERSION}"
    complete = prefix / ".complete"
    with (prefix.parent / "valkey.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            log.info("Fetching Valkey %s from conda-forge into %s.", VERSION, prefix)
            try:
                asyncio.run(_install(prefix))
            except Exception as error:
                raise CommandError(
                    f"Valkey could not be fetched ({error}). Name a server program with --redis-server, "
                    "or a running one with --redis-url."
                ) from error
            complete.touch()
    return prefix / "bin" / "valkey-server"


async def _install(prefix: Path) -> None:
    import rattler  # large, and needed once

    records = await rattler.solve(
        ["conda-forge"], [f"valkey-server {VERSION}.*"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)
