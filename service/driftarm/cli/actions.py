"""`driftarm actions`."""

from typing import Annotated

from typer import Option, Typer

from driftarm.budgets.stored import BudgetList
from driftarm.catalogue.versions import ActionsStored
from driftarm.cli import loading
from driftarm.cli.loading import DropColumn, DryRun, File, IdColumn, KeepFirst
from driftarm.cli.options import LOCAL_URL, DateOrder, DecimalComma, Encoding, Key, Quote, Text, Url, console
from driftarm.cli.remote import Remote, bandit_path
from driftarm.runtime.errors import CommandError

actions = Typer(help="Manage a bandit's stored actions.", no_args_is_help=True)


@actions.command()
def load(
    file: File,
    bandit: str = "default",
    id_column: IdColumn = "id",
    keep_first: KeepFirst = False,
    drop: DropColumn = None,
    feature: Annotated[
        list[str] | None, Option(help="A column that is a feature, though named like `budget`. Repeatable.")
    ] = None,
    text: Text = None,
    decimal_comma: DecimalComma = None,
    date_order: DateOrder = None,
    encoding: Encoding = "utf-8",
    quote: Quote = '"',
    timezone: Annotated[str, Option(help="The zone of the times that name none.")] = "UTC",
    dry_run: DryRun = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Add a file's actions to a bandit's catalogue, or replace them by id."""
    from driftarm.offline.catalogues import ActionFile, if_feature
    from driftarm.offline.delimited import Dialect
    from driftarm.offline.items import Layout

    path = bandit_path(bandit)
    dialect = Dialect(encoding, quote, decimal_comma, date_order)
    layout = Layout(id_column, drop or (), text or (), dialect, timezone, keep_first)
    count = loading.check(source := ActionFile(file, layout, feature or ()))
    if dry_run:
        return loading.print_lines(source)
    with Remote(url, key) as remote:
        # Every request that offered such an action would be refused.
        known = remote.read(BudgetList, "GET", f"{path}/budgets").budgets if source.budgets else []
        if unknown := sorted(source.budgets - {budget.id for budget in known}):
            more = f", nor {len(unknown) - 1:,} more that the file names" if len(unknown) > 1 else ""
            raise CommandError(
                f"{bandit!r} has no `budget` {unknown[0]!r}{more}. Run `driftarm budgets load` first. "
                + if_feature("budget")
            )
        replies = loading.store(remote, path, source, count, ActionsStored)
    changed, stored = sum(each.changed for each in replies), replies[-1].stored
    console().print(f"Loaded {count:,} actions, {changed:,} new or changed. {bandit!r} now has {stored:,}.")
