"""`driftarm backup` and `driftarm restore`."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from driftarm.backup.archive import Header, Reader
from driftarm.cli.options import LOCAL_URL, Key, Url, console
from driftarm.errors import CommandError
from driftarm.store.bandits import BanditInfo, BanditPage
from driftarm_policies.protocol.errors import InvalidInput

if TYPE_CHECKING:
    from driftarm.cli.remote import Remote

SUFFIX = ".driftarm"


def backup(
    folder: Annotated[Path, Argument(file_okay=False, help=f"Where to put NAME{SUFFIX} for each bandit.")],
    bandit: Annotated[list[str] | None, Option(help="Default: all. Repeatable.")] = None,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Save bandits, with their unlearned rewards and open decisions, while the service runs."""
    from driftarm.cli.remote import Remote, bandit_path

    with closing(Remote(url, key)) as remote:
        for name in bandit or [info.name for info in _bandits(remote)]:
            route, path = f"{bandit_path(name)}/backup", folder / f"{name}{SUFFIX}"
            folder.mkdir(parents=True, exist_ok=True)
            # An older backup stays in place until this one is known to be whole.
            partial = path.with_suffix(".partial")
            partial.touch(0o600)  # it holds users' features
            try:
                with remote.stream("GET", route) as reply, partial.open("wb") as file:
                    file.writelines(reply.iter_bytes())
                    file.flush()
                    os.fsync(file.fileno())
                _check(partial)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            console().print(f"Saved {path} ({path.stat().st_size:,} bytes).", soft_wrap=True)


def restore(
    files: Annotated[list[Path], Argument(exists=True, help="Backup files, or folders of them.")],
    bandit: Annotated[str | None, Option(help="Restore one file under another name.")] = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite a bandit that has been used.")] = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Restore bandits from their backups. Every file is checked before any is restored."""
    from driftarm.cli.remote import Remote, bandit_path

    paths = [
        each for path in files for each in (sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path])
    ]
    if not paths:
        raise CommandError(f"There is no {SUFFIX} file in {files[0]}.")
    names = [bandit or header.bandit for header in map(_check, paths)]
    if len(set(names)) < len(names):
        raise CommandError(f"More than one of these files would become {max(names, key=names.count)!r}.")
    with closing(Remote(url, key)) as remote:
        used = {info.name for info in _bandits(remote) if info.in_use}
        if not replace and (clashes := sorted(used.intersection(names))):
            raise CommandError(
                f"Restoring would lose what these have learned since: {', '.join(clashes)}. To accept that, "
                "pass --replace. Nothing was restored."
            )
        for name, path in zip(names, paths, strict=True):
            with remote.stream("PUT", f"{bandit_path(name)}/backup?replace={replace}", _chunks(path)):
                console().print(f"Restored {name} from {path}.", soft_wrap=True)


def _bandits(remote: "Remote") -> Iterator[BanditInfo]:
    after: str | None = ""
    while after is not None:
        page = remote.read(BanditPage, "GET", f"/bandits?after={after}")
        yield from page.bandits
        after = page.next


def _check(path: Path) -> Header:
    reader = Reader()
    try:
        for chunk in _chunks(path):
            list(reader.feed(chunk))
        return reader.finish()
    except InvalidInput as error:
        raise CommandError(f"{path}: {error}") from None


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(2**18):
            yield chunk
