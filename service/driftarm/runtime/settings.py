"""What a worker is told by the command that starts it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

SETTINGS_VARIABLE = "DRIFTARM_WORKER_SETTINGS"  # passes the settings to each worker process, as JSON

Role = Literal["all", "serve", "learn"]
KeyKind = Literal["client", "read", "admin"]


class RedisSettings(BaseModel, frozen=True):
    url: str
    cluster: bool = False
    sentinels: list[str] = []  # their URLs


class Parent(BaseModel, frozen=True):
    """The `serve` process."""

    pid: int
    note: Path  # where a worker that stops it leaves the reason


class WorkerSettings(BaseModel, frozen=True):
    redis: RedisSettings
    parent: Parent | None = None
    replica: str = ""  # a name that this replica's workers share
    role: Role = "all"
    bandits: dict[str, dict[str, Any]] = {}  # configurations to create, if missing
    key_digests: dict[KeyKind, list[str]] = {}
    key_limits: dict[str, frozenset[str]] = {}  # a key's digest -> the only bandits that it may use
    key_names: dict[str, str] = {}  # a key's digest -> its name in the audit
    allow_open: bool = False
    decide_timeout_ms: int = 100
    max_backlog: int = 1_000_000
    max_in_flight: int = 1_024
    cache_megabytes: int = 400

    @property
    def action_cache_bytes(self) -> float:
        return self.cache_megabytes * 1e6 / 4

    @property
    def snapshot_cache_bytes(self) -> float:
        return self.cache_megabytes * 1e6 - self.action_cache_bytes
