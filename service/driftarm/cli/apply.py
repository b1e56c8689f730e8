"""`driftarm apply`: bring running bandits into line with a file that is kept under version control."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from driftarm.bandits.describing import BanditInfo
from driftarm.bandits.preconditions import etag
from driftarm.cli.options import LOCAL_URL, Key, Url, console, warn
from driftarm.cli.remote import Remote, bandit_path, list_bandits
from driftarm.runtime.errors import CommandError
from driftarm.runtime.names import check_name
from driftarm.timeline.differences import Difference, differences
from driftarm_policies.config import BanditConfig

# The two emergency stops, each with its value while it is in force.
STOPS = {("rollout", "share"): 0, ("frozen",): True}


def apply(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="The TOML file of `serve --config`.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the differences.")] = False,
    resume: Annotated[bool, Option("--resume", help="Also raise a share from 0, and unfreeze.")] = False,
    force: Annotated[bool, Option("--force", help="Begin a roll-out though callers lack baselines.")] = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Create the file's bandits, or change the keys that it names. Other keys and bandits are left alone."""
    bandits, say = read_bandits(file), console().out
    with Remote(url, key) as remote:
        present = {info.name: info for info in list_bandits(remote)}
        for name, fields in bandits.items():
            if not (info := present.get(name)):
                if not dry_run:
                    remote.call("PUT", bandit_path(name), fields, {"If-None-Match": "*"})
                say(f"{name}: {'would be ' * dry_run}created")
            elif changes := _changes(info, fields, resume=resume):
                # All its keys are sent, since one that has its value by default may have another afterwards.
                if not dry_run:  # the tag fails if someone has changed it since it was read
                    route = f"{bandit_path(name)}?force={force}"
                    remote.call("PATCH", route, fields, {"If-Match": etag(info)})
                for change in changes:
                    say(f"{name}: {'would change' if dry_run else 'changed'} {change}")
            else:
                say(f"{name}: no change")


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


def _changes(info: BanditInfo, fields: dict[str, Any], *, resume: bool) -> list[Difference]:
    """Takes out of `fields` whatever would undo an emergency stop."""
    changes, wanted = [], BanditConfig.parse(fields).model_dump(mode="json")
    for change in differences(info.config, wanted):
        if _named(fields, change.path) is None:
            continue
        if not resume and change.path in STOPS and change.before == STOPS[change.path]:
            warn(f"{info.name} may have been stopped on purpose. To change {change}, pass --resume.")
            del _named(fields, change.path[:-1])[change.path[-1]]
        else:
            changes.append(change)
    return changes


def _named(fields: Any, path: tuple[str, ...]) -> Any:
    """None if the file does not name it. TOML has no null."""
    for name in path:
        fields = fields.get(name) if isinstance(fields, dict) else None
    return fields
