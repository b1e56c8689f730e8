"""What `actions load` and `budgets load` share."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from typer import Argument, Option

from driftarm.cli.options import warn, with_progress
from driftarm.cli.remote import Remote, Reply
from driftarm.runtime.errors import CommandError

if TYPE_CHECKING:
    from driftarm.offline.items import ItemFile

BATCH_ITEMS, BATCH_BYTES = 1_000, 2**20

File = Annotated[Path, Argument(exists=True, dir_okay=False, help="CSV, JSON Lines or Parquet.")]
IdColumn = Annotated[str, Option("--id", help="The column of ids.")]
DropColumn = Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")]
KeepFirst = Annotated[bool, Option("--keep-first", help="Of the rows that share an id, load the first.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print what was read, and store nothing.")]


def check(source: "ItemFile[Any]") -> int:
    """Read every row, so that a bad one stops the command before anything is stored. Returns their count."""
    count = source.check()
    for doubt in source.doubts():
        warn(doubt)
    return count


def print_lines(source: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(item) + b"\n" for item in source)


def store(
    remote: Remote, path: str, source: "ItemFile[Any]", count: int, reply_type: type[Reply]
) -> list[Reply]:
    """Put the file in the bandit at `path`. Returns the reply to each batch."""
    replies, sent = [], 0
    for batch in _batches(with_progress(source, "Loading", count)):
        try:
            replies.append(remote.read(reply_type, "PUT", f"{path}/{source.noun}", {source.noun: batch}))
        except CommandError as error:
            done = f" The first {sent:,} {source.noun} were stored, and it is safe to load the file again."
            raise CommandError(f"{error}{done if sent else ''}") from None
        sent += len(batch)
    return replies


def _batches(source: Iterable[object]) -> Iterator[list[msgspec.Raw]]:
    batch, size = [], 0
    for item in source:
        batch.append(msgspec.Raw(encoded := msgspec.json.encode(item)))
        size += len(encoded)
        if len(batch) == BATCH_ITEMS or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
