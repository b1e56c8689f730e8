"""What a worker is told by the command that starts it."""

from typing import Any

from pydantic import BaseModel

SETTINGS_VARIABLE = "DRIFTARM_WORKER_SETTINGS"  # how they reach a worker's process, as JSON


class WorkerSettings(BaseModel, frozen=True):
    redis_url: str
    bandits: dict[str, dict[str, Any]] = {}  # configurations to create, if missing
    decide_timeout_ms: int = 100
    max_backlog: int = 1_000_000
