"""`driftarm budgets`."""

from typing import Annotated
from urllib import parse

import msgspec
from rich.table import Column, Table
from typer import Argument, Option, Typer

from driftarm.bandits.describing import BanditInfo
from driftarm.budgets.stored import BudgetList, BudgetsStored
from driftarm.cli import loading
from driftarm.cli.loading import DropColumn, DryRun, File, IdColumn, KeepFirst
from driftarm.cli.options import (
    LOCAL_URL,
    AsJson,
    BanditArgument,
    BanditOption,
    DateOrder,
    DecimalComma,
    Encoding,
    Key,
    Quote,
    Url,
    bandit_name,
    console,
)
from driftarm.cli.remote import Remote, bandit_path
from driftarm_policies.api.budgets import BudgetStatus
from driftarm_policies.budgets.pacing import check_event
from driftarm_policies.config import BanditConfig

budgets = Typer(help="Manage a bandit's budgets.", no_args_is_help=True)


@budgets.command()
def load(
    file: File,
    bandit: str = "default",
    id_column: IdColumn = "id",
    keep_first: KeepFirst = False,
    drop: DropColumn = None,
    decimal_comma: DecimalComma = None,
    date_order: DateOrder = None,
    encoding: Encoding = "utf-8",
    quote: Quote = '"',
    timezone: Annotated[str, Option(help="The `timezone` of the budgets that name none.")] = "UTC",
    dry_run: DryRun = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Add a file's budgets to a bandit, or replace them by id. Each keeps what it has spent."""
    from driftarm.offline.budgets import BudgetFile
    from driftarm.offline.delimited import Dialect
    from driftarm.offline.items import Layout

    path = bandit_path(bandit)
    dialect = Dialect(encoding, quote, decimal_comma, date_order)
    layout = Layout(id_column, drop or (), (), dialect, timezone, keep_first)
    count = loading.check(source := BudgetFile(file, layout))
    if dry_run:
        return loading.print_lines(source)
    with Remote(url, key) as remote:
        # The service checks this too, but only a batch at a time.
        rules = BanditConfig.parse(remote.read(BanditInfo, "GET", path).config).rules
        for budget in source:
            check_event(budget, rules)
        stored = loading.store(remote, path, source, count, BudgetsStored)[-1].stored
    console().print(f"Loaded {count:,} budgets. {bandit!r} now has {stored:,}.")


@budgets.command("list")
def list_budgets(
    name: BanditArgument = None,
    bandit: BanditOption = None,
    as_json: AsJson = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """List a bandit's budgets, with what each has spent in its present period."""
    path = bandit_path(name := bandit_name(name, bandit))
    with Remote(url, key) as remote:
        listed = remote.read(BudgetList, "GET", f"{path}/budgets")
    if as_json:
        print(msgspec.json.encode(listed).decode())
    elif not listed.budgets:
        print(f"{name!r} has no budgets.")
    else:
        titles = ("Amount", "Spent", "Held", "Planned", "Price")
        table = Table(
            *(Column(title, overflow="fold") for title in ("Id", "For")),
            *(Column(title, justify="right", no_wrap=True) for title in titles),
            Column("State", overflow="fold"),
            box=None,
            pad_edge=False,
        )
        for each in listed.budgets:
            amounts = map(_amount, (each.amount, each.spent, each.held, each.planned))
            table.add_row(each.id, _span(each), *amounts, f"{each.price:.3g}", each.state.replace("_", " "))
        console().print(table)


@budgets.command()
def delete(
    id: Annotated[str, Argument(help="The budget.")],
    name: BanditArgument = None,
    bandit: BanditOption = None,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Delete a budget. Requests that still name it are refused, so to stop it, load an amount of 0."""
    path = bandit_path(name := bandit_name(name, bandit))
    # Unescaped, an id of dots would be taken for a step up the path, to the bandit itself.
    escaped = parse.quote(id, safe="", errors="replace").replace(".", "%2E")
    with Remote(url, key) as remote:
        remote.call("DELETE", f"{path}/budgets/{escaped}")
    console().print(f"Deleted the budget {id!r} of {name!r}.")


def _span(budget: BudgetStatus) -> str:
    period = f"each {budget.period}" if budget.period else ""
    ends = f"until {budget.ends:%Y-%m-%d %H:%M %Z}" if budget.ends else ""
    return f"{period} {ends}".strip() or "all time"


def _amount(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.3g}" if value < 1 else f"{value:,.2f}".removesuffix(".00")
