"""`driftarm units`."""

from collections.abc import Iterator
from typing import Annotated
from urllib.parse import quote

import msgspec
from typer import Argument, Option, Typer

from driftarm.cli.options import LOCAL_URL, Key, Url, console
from driftarm.cli.remote import Remote, bandit_path, list_bandits
from driftarm_policies.api.units import Erased

units = Typer(help="Find or erase what is held about one unit, such as a visitor.", no_args_is_help=True)

Unit = Annotated[str, Argument(help="As it was sent to /decide.")]
Bandits = Annotated[list[str] | None, Option(help="Default: all. Repeatable.")]


@units.command()
def show(unit: Unit, bandit: Bandits = None, url: Url = LOCAL_URL, key: Key = None) -> None:
    """Print what each bandit holds about it, as JSON."""
    with Remote(url, key) as remote:
        held = {name: msgspec.Raw(remote.call("GET", route)) for name, route in _routes(remote, unit, bandit)}
    print(msgspec.json.format(msgspec.json.encode(held)).decode())


@units.command()
def erase(unit: Unit, bandit: Bandits = None, url: Url = LOCAL_URL, key: Key = None) -> None:
    """Erase its requests from open decisions, the log, sticky keys and caps. Totals stay."""
    with Remote(url, key) as remote:
        for name, route in _routes(remote, unit, bandit):
            erased = remote.read(Erased, "DELETE", route)
            counts = (
                f"{erased.decisions:,}, sticky keys {erased.sticky_keys:,}, exposures {erased.exposures:,}"
            )
            console().print(f"Erased from {name}: decisions {counts}.")


def _routes(remote: Remote, unit: str, names: list[str] | None) -> Iterator[tuple[str, str]]:
    segment = quote(unit, safe="").replace(".", "%2E")  # or else the unit ".." would name the bandit itself
    for name in names or [info.name for info in list_bandits(remote)]:
        yield name, f"{bandit_path(name)}/units/{segment}"
