"""`driftarm backup`, `restore` and `promote`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from driftarm.backup.archive import Header, Reader
from driftarm.backup.contents import Checker
from driftarm.bandits.checkpoints import RolledBack
from driftarm.bandits.describing import BanditInfo
from driftarm.bandits.staging import entries
from driftarm.catalogue.versions import ActionPage
from driftarm.cli.options import LOCAL_URL, Key, Url, console, warn
from driftarm.cli.remote import Remote, bandit_path, list_bandits
from driftarm.runtime.errors import CommandError
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.config import BanditConfig

SUFFIX = ".driftarm"


def backup(
    folder: Annotated[Path, Argument(file_okay=False, help=f"Where to put NAME{SUFFIX} for each bandit.")],
    bandit: Annotated[list[str] | None, Option(help="Default: all. Repeatable.")] = None,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Save bandits, with their unlearned rewards and open decisions, while the service runs."""
    with Remote(url, key) as remote:
        for name in bandit or [info.name for info in list_bandits(remote)]:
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
                _check(partial)  # not its contents: a copy of a damaged bandit is better than none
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
    paths = [
        each for path in files for each in (sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path])
    ]
    if not paths:
        raise CommandError(f"There is no {SUFFIX} file in {files[0]}.")
    checked = [_check(path, Checker()) for path in paths]
    names = [bandit or header.bandit for header, _ in checked]
    if len(set(names)) < len(names):
        raise CommandError(f"More than one of these files would become {max(names, key=names.count)!r}.")
    with Remote(url, key) as remote:
        present = () if replace else (info for info in list_bandits(remote) if info.name in names)
        if clashes := [info.name for info in present if _is_in_use(remote, info)]:
            raise CommandError(
                f"Restoring would lose what these have learned since: {', '.join(clashes)}. To accept that, "
                "pass --replace. Nothing was restored."
            )
        for name, path, (header, config) in zip(names, paths, checked, strict=True):
            route = f"{bandit_path(name)}/backup?replace={replace}"
            with remote.stream("PUT", route, _chunks(path)) as reply:
                kept = msgspec.json.decode(reply.read(), type=BanditInfo).config
            console().print(f"Restored {name} from {path}.", soft_wrap=True)
            if name != header.bandit:
                warn(f"{name} now has the stats and lift of {header.bandit}. `promote` takes only a model.")
            for setting in ("log_megabytes", "partitions"):
                if config and (value := kept[setting]) != getattr(config, setting):
                    warn(f"{name} keeps its `{setting}` of {value:g}, since the backup's would trim its log.")


def promote(
    file: Annotated[
        Path, Argument(exists=True, dir_okay=False, help="A backup of the bandit that learned it.")
    ],
    bandit: Annotated[
        str | None, Option(help="The bandit that is to use it. Default: the same name.")
    ] = None,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Give a bandit the model in a backup, as from staging. It keeps its configuration, stats and lift."""
    name = bandit or _check(file)[0].bandit
    with (
        Remote(url, key) as remote,
        remote.stream("PUT", f"{bandit_path(name)}/model", _chunks(file)) as reply,
    ):
        undo = msgspec.json.decode(reply.read(), type=RolledBack).undo
    console().print(
        f"{name} now has the model of {file}. To undo that, roll back to {undo.id}.", soft_wrap=True
    )


def _is_in_use(remote: Remote, info: BanditInfo) -> bool:
    """The service's own rule, asked first so that a refusal comes before any restore."""
    route = f"/bandits/{info.name}"
    return bool(
        info.in_use
        or remote.read(ActionPage, "GET", f"{route}/actions?limit=1").actions
        or remote.read(dict[str, list[str]], "GET", f"{route}/imports")["marks"]
    )


def _check(path: Path, checker: Checker | None = None) -> tuple[Header, BanditConfig | None]:
    """The file's framing and checksum. With a `checker` its contents too, which give the configuration."""
    reader = Reader()
    try:
        for chunk in _chunks(path):
            for section in reader.feed(chunk):
                if checker:
                    for entry in entries(section.key, section.items):
                        checker.add(section.key, entry, section.partition)
        return reader.finish(), checker.finish()[0] if checker else None
    except InvalidInput as error:
        raise CommandError(f"{path}: {error}") from None


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(2**18):
            yield chunk
