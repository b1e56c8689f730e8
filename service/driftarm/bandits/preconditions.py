"""Changing a bandit's configuration only if it is still the one that the caller read."""

from typing import NamedTuple

import msgspec
from xxhash import xxh3_128_hexdigest

from driftarm.bandits.describing import BanditInfo, condition_of
from driftarm.bandits.totals import Fields
from driftarm.runtime.errors import PreconditionFailed


def etag(info: BanditInfo) -> str:
    """Of the configuration alone, since the stats change all the time."""
    return f'"{xxh3_128_hexdigest(msgspec.json.encode(info.config))}"'


class Precondition(NamedTuple):
    """The tags of HTTP's `If-Match` and `If-None-Match`."""

    match: set[str] | None = None
    none_match: set[str] | None = None

    def check(self, name: str, fields: Fields) -> None:
        tags = {"*", etag(condition_of(name, fields).info)} if fields else set()
        if self.match is not None and not tags & self.match:
            raise PreconditionFailed(f"`If-Match` is not the `ETag` of {name!r}. Read the bandit again.")
        if tags & {tag.removeprefix("W/") for tag in self.none_match or ()}:
            raise PreconditionFailed(f"The bandit {name!r} exists, and `If-None-Match` rules that out.")
