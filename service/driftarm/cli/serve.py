"""`driftarm serve`."""

import logging.config
import os
import signal
import sys
import tempfile
import tomllib
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_data_path
from typer import Option

from driftarm.errors import CommandError
from driftarm.logs import log_config
from driftarm.settings import SETTINGS_VARIABLE, WorkerSettings
from driftarm.store.keys import check_name
from driftarm_policies.config import BanditConfig

DRAIN_SECONDS = 10

log = logging.getLogger(__name__)


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, Option(min=1, help="Processes; one for each core is best.")] = 1,
    redis_url: Annotated[
        str | None, Option(help="redis://, rediss:// or unix://. Without it, an embedded Valkey is run.")
    ] = None,
    data_dir: Annotated[
        Path | None, Option(file_okay=False, help="The embedded server's files. Default: your data folder.")
    ] = None,
    redis_server: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A server program to embed, if offline.")
    ] = None,
    config: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A TOML file of bandits to create if missing.")
    ] = None,
    decide_timeout_ms: Annotated[
        int, Option(min=1, help="If Redis is slow, /decide answers unrecorded within this time.")
    ] = 100,
    max_backlog: Annotated[
        int, Option(min=1, help="With this many rewards unlearned, a bandit takes no more.")
    ] = 1_000_000,
) -> None:
    """Serve decisions over HTTP."""
    import uvicorn

    logging.config.dictConfig(log_config())
    bandits = read_bandits(config) if config else {}
    # Uvicorn drains on SIGTERM and then raises it again. Exiting by exception lets the clean-up below run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        settings = WorkerSettings(
            redis_url=_checked(redis_url) if redis_url else _embed(stack, redis_server, data_dir),
            bandits=bandits,
            decide_timeout_ms=decide_timeout_ms,
            max_backlog=max_backlog,
        )
        os.environ[SETTINGS_VARIABLE] = settings.model_dump_json()
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        uvicorn.run(
            "driftarm.http.app:from_environment",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_config=log_config(),
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )


def read_bandits(path: Path) -> dict[str, dict[str, Any]]:
    """The `[bandits.NAME]` tables of a TOML file, checked."""
    where = str(path)
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        bandits = document.pop("bandits", {})
        if document or not isinstance(bandits, dict):
            raise ValueError(f"`{next(iter(document), 'bandits')}` must be a table such as [bandits.ads].")
        for name, fields in bandits.items():
            where = f"{path}, [bandits.{check_name(name)}]"
            BanditConfig.parse(fields)
    except ValueError as error:
        raise CommandError(f"{where}: {error}") from None
    return bandits


def _checked(redis_url: str) -> str:
    from driftarm.store.connection import Connection

    try:
        Connection(redis_url)
    except ValueError as error:
        raise CommandError(f"--redis-url: {error}") from None
    return redis_url


def _embed(stack: ExitStack, program: Path | None, data_dir: Path | None) -> str:
    from driftarm.embedded.program import valkey_program
    from driftarm.embedded.server import embedded_server

    data_dir = data_dir or user_data_path("driftarm")
    url = stack.enter_context(embedded_server(program or valkey_program(), data_dir))
    log.info("Keeping data in %s.", data_dir)
    return url
