"""The events on a bandit's timeline, which `marks.lua` records."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME
from driftarm.redis.scripts import Script
from driftarm.timeline.differences import Difference

READ_MARKS = Script("timeline/read_marks", HOME)
MAX_CHANGES, MAX_VALUE_LETTERS = 20, 120


class StoredMark(Struct):
    """`detail` is JSON: a restart's counts by reason, the changes, or a checkpoint's time in microseconds."""

    time: float
    kind: Literal["restart", "config", "reset", "rollback", "lift_reset"]
    detail: str = "null"


async def read_marks(connection: Connection, bandit: str) -> list[StoredMark]:
    stored = await connection.run_on(bandit, READ_MARKS)
    return [msgspec.msgpack.decode(each, type=StoredMark) for each in stored if each]


def dump_changes(changes: list[Difference]) -> bytes:
    """How many settings differ, and the first few, each as its key, old value and new value."""
    listed = [
        (".".join(path)[:MAX_VALUE_LETTERS], _shortened(old), _shortened(new))
        for path, old, new in changes[:MAX_CHANGES]
    ]
    return msgspec.json.encode([len(changes), listed])


def _shortened(value: Any) -> Any:
    text = msgspec.json.encode(value).decode()
    return value if len(text) <= MAX_VALUE_LETTERS else f"{text[:MAX_VALUE_LETTERS]}…"
