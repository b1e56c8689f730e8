"""Options and output that several commands share."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar

from rich.console import Console
from rich.progress import track
from typer import Argument, Option

from driftarm.runtime.errors import CommandError
from driftarm_policies.api.messages import DEFAULT_BANDIT
from driftarm_policies.config import BanditConfig

AsJson = Annotated[bool, Option("--json", help="Print the service's reply, as JSON.")]
BanditArgument = Annotated[str | None, Argument(metavar="[NAME]", help="The bandit. Default: default.")]
BanditOption = Annotated[str | None, Option(metavar="NAME", help="Another way to give NAME.")]
Config = Annotated[str | None, Option(metavar="JSON", help="A bandit's configuration, as in PUT /bandits.")]
DecimalComma = Annotated[
    bool | None,
    Option("--decimal-comma/--decimal-point", help="The CSV file writes 1.299,50, or it writes 1,299.50."),
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None, Option(help="How to read a date such as 01/02/2027.")
]
Encoding = Annotated[str, Option(help="The CSV file's encoding, such as cp1252 or utf-16.")]
Quote = Annotated[str, Option(help="The mark around a CSV file's quoted cells, or '' for none.")]
Key = Annotated[str | None, Option(envvar="DRIFTARM_KEY", help="An admin key, if the service has keys.")]
Url = Annotated[str, Option(envvar="DRIFTARM_URL", help="The service.")]
Drop = Annotated[list[str] | None, Option(help="A CSV column to keep out of the context. Repeatable.")]
Text = Annotated[list[str] | None, Option(help="A CSV column of codes, not amounts. Repeatable.")]

LOCAL_URL = "http://127.0.0.1:8000"

Item = TypeVar("Item")


def console(*, stderr: bool = False) -> Console:
    """A console on which users' text stays text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=stderr)


def with_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    errors = Console(stderr=True)
    return track(items, description, total, console=errors, transient=True, disable=not errors.is_terminal)


def warn(message: str) -> None:
    console(stderr=True).print(f"Warning: {message}")


def bandit_name(argument: str | None, option: str | None) -> str:
    names = {argument, option} - {None}
    if len(names) > 1:
        raise CommandError(f"Name one bandit, not both {argument!r} and {option!r}.")
    return next((name for name in names if name is not None), DEFAULT_BANDIT)


def parse_config(text: str) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(text)
        BanditConfig.parse(fields)
    except ValueError as error:
        raise CommandError(f"--config must be a bandit's configuration, as JSON. {error}") from None
    return fields
