"""`driftarm audit`."""

from typing import Annotated
from urllib.parse import urlencode

from typer import Option

from driftarm.audit.trail import Audit
from driftarm.cli.options import LOCAL_URL, Key, Url, console
from driftarm.cli.remote import Remote


def audit(
    bandit: Annotated[str, Option(help="Default: all, with those that have been deleted.")] = "",
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Say who changed what, oldest first."""
    after: str | None = ""
    with Remote(url, key) as remote:
        while after is not None:
            page = remote.read(Audit, "GET", f"/audit?{urlencode({'bandit': bandit, 'after': after})}")
            for each in page.changes:
                console().out(f"{each.time:%Y-%m-%d %H:%M:%S}Z  {each.bandit}  {each.who}: {each.change}")
            after = page.next
