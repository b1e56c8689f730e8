"""How two configurations differ, in words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec


class Difference(NamedTuple):
    path: tuple[str, ...]
    before: Any
    after: Any

    def __str__(self) -> str:
        before, after = (msgspec.json.encode(value).decode() for value in (self.before, self.after))
        return f"{msgspec.json.encode('.'.join(self.path)).decode()[1:-1]} from {before} to {after}"


def differences(before: Any, after: Any, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from differences(before.get(name), after.get(name), (*path, name))
    elif before != after:
        yield Difference(path, before, after)
