"""`driftarm serve`."""

import logging.config
import os
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

from platformdirs import user_data_path
from typer import Option

from driftarm import startup
from driftarm.cli import keys
from driftarm.cli.apply import read_bandits
from driftarm.embedded.program import valkey_program
from driftarm.embedded.server import embedded_server
from driftarm.redis.clients import try_options
from driftarm.redis.urls import check_url
from driftarm.runtime.errors import CommandError
from driftarm.runtime.logs import LogFormat, log_config
from driftarm.runtime.settings import SETTINGS_VARIABLE, RedisSettings, Role, WorkerSettings
from driftarm.runtime.stopping import as_parent

DRAIN_SECONDS = 10

log = logging.getLogger(__name__)


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, Option(min=1, help="Processes; one for each core is best.")] = 1,
    role: Annotated[Role, Option(help="Whether these workers decide, learn, or do both.")] = "all",
    redis_url: Annotated[
        str | None, Option(help="redis://, rediss:// or unix://. Without it, an embedded Valkey is run.")
    ] = None,
    redis_cluster: Annotated[
        bool, Option("--redis-cluster", help="--redis-url is a node of a cluster.")
    ] = False,
    sentinel: Annotated[
        list[str] | None, Option(help="A Sentinel's URL. The host in --redis-url is then the master's name.")
    ] = None,
    data_dir: Annotated[
        Path | None, Option(file_okay=False, help="The embedded server's files. Default: your data folder.")
    ] = None,
    redis_server: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A server program to embed, if offline.")
    ] = None,
    redis_megabytes: Annotated[
        int | None, Option(min=0, help="The embedded server's maxmemory; 0 is none. Default: half of memory.")
    ] = None,
    config: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A TOML file of bandits to create if missing.")
    ] = None,
    client_key: Annotated[list[str] | None, Option(help="May decide, reward, activate and cancel.")] = None,
    read_key: Annotated[list[str] | None, Option(help="May read stats, metrics and the dashboard.")] = None,
    admin_key: Annotated[list[str] | None, Option(help="May do anything. Each kind is repeatable.")] = None,
    limit_key: Annotated[
        list[str] | None, Option(help="KEY=ads+prices limits one of those keys to these bandits.")
    ] = None,
    name_key: Annotated[
        list[str] | None, Option(help="KEY=deploy names one of those keys in the audit.")
    ] = None,
    allow_open: Annotated[bool, Option("--allow-open", help="Serve beyond loopback with no keys.")] = False,
    log_format: LogFormat = "text",
    decide_timeout_ms: Annotated[
        int, Option(min=1, help="If Redis is slow, /decide waits this long, then answers unrecorded.")
    ] = 100,
    max_backlog: Annotated[
        int, Option(min=1, help="With this many rewards unlearned, a bandit records no new decision.")
    ] = 1_000_000,
    max_in_flight: Annotated[int, Option(min=1, help="Requests in one worker. More are shed.")] = 1_024,
    keep_alive_seconds: Annotated[
        int, Option(min=1, help="For an idle connection. It must be longer than your load balancer's.")
    ] = 650,  # Google Cloud's keeps one for 600
    cache_megabytes: Annotated[
        int, Option(min=1, help="Each worker's copies of bandits. The least recently used go first.")
    ] = 400,
) -> None:
    """Serve decisions over HTTP."""
    import uvicorn

    logging.config.dictConfig(log_config(log_format))
    key_digests = keys.key_digests({"client": client_key, "read": read_key, "admin": admin_key})
    key_limits, key_names = keys.key_limits(limit_key, key_digests), keys.key_names(name_key, key_digests)
    if not (key_digests or allow_open or _is_loopback(host)):
        raise CommandError(
            f"With no keys, anyone who can reach {host!r} could drive this service. Set --admin-key and "
            "--client-key, or pass --allow-open."
        )
    if (redis_cluster or sentinel) and not redis_url:
        raise CommandError("--redis-cluster and --sentinel need --redis-url.")
    if redis_url and redis_megabytes is not None:
        raise CommandError("--redis-megabytes is for the embedded server. Set maxmemory on your own Redis.")
    bandits = read_bandits(config) if config else {}
    # Uvicorn drains on SIGTERM and then raises it again. Exiting by exception lets the clean-up below run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        with startup.compiling():
            url = redis_url or _embed(stack, redis_server, data_dir, redis_megabytes)
            redis = _checked(RedisSettings(url=url, cluster=redis_cluster, sentinels=sentinel or []))
        settings = WorkerSettings(
            redis=redis,
            parent=stack.enter_context(as_parent()),
            replica=f"{socket.gethostname()} {host} {port}",
            role=role,
            bandits=bandits,
            key_digests=key_digests,
            key_limits=key_limits,
            key_names=key_names,
            allow_open=allow_open,
            max_in_flight=max_in_flight,
            decide_timeout_ms=decide_timeout_ms,
            max_backlog=max_backlog,
            cache_megabytes=cache_megabytes,
        )
        os.environ[SETTINGS_VARIABLE] = settings.model_dump_json()
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        uvicorn.run(
            "driftarm.http.app:from_environment",
            factory=True,
            http="driftarm.http.protocol:HttpProtocol",
            ws="none",
            host=host,
            port=port,
            workers=workers,
            log_config=log_config(log_format),
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=keep_alive_seconds,
            timeout_worker_healthcheck=60,  # where there is nowhere to cache, each worker compiles
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _checked(redis: RedisSettings) -> RedisSettings:
    flag = "--sentinel"
    try:
        for sentinel in redis.sentinels:
            check_url(sentinel, lambda url: try_options(RedisSettings(url=url)))
        flag = "--redis-url"
        check_url(redis.url, lambda _: try_options(redis))
    except ValueError as error:
        raise CommandError(f"{flag}: {error}") from None
    return redis


def _embed(stack: ExitStack, program: Path | None, data_dir: Path | None, megabytes: int | None) -> str:
    data_dir = data_dir or user_data_path("driftarm")
    url = stack.enter_context(embedded_server(program or valkey_program(), data_dir, megabytes))
    log.info("Keeping data in %s.", data_dir)
    return url
