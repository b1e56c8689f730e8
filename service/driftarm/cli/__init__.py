"""The `driftarm` command. Subcommands import large libraries when they run, so that `serve` stays small."""

import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import typer

from driftarm.cli.actions import actions
from driftarm.cli.apply import apply
from driftarm.cli.audit import audit
from driftarm.cli.backup import backup, promote, restore
from driftarm.cli.budgets import budgets
from driftarm.cli.demo import demo
from driftarm.cli.export import export
from driftarm.cli.logged import evaluate, warm_start
from driftarm.cli.options import console
from driftarm.cli.replay import replay
from driftarm.cli.rollout import checkpoint, checkpoints, freeze, lift, rollback, share, unfreeze
from driftarm.cli.serve import serve
from driftarm.cli.simulate import simulate
from driftarm.cli.units import units
from driftarm.runtime.errors import CommandError
from driftarm_policies.api.errors import Refusal

app = typer.Typer(
    help="Online decisions that keep up as the world drifts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(context_settings={"auto_envvar_prefix": "DRIFTARM"})(serve)
for command in (demo, apply, audit, replay, simulate, export, evaluate, warm_start, backup, restore, promote):
    app.command()(command)
for step in (share, lift, checkpoints, checkpoint, rollback, freeze, unfreeze):
    app.command(rich_help_panel="Roll-out")(step)
app.add_typer(actions, name="actions")
app.add_typer(budgets, name="budgets")
app.add_typer(units, name="units")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"driftarm {version('driftarm')}")
        raise typer.Exit


@app.callback()
def _global_options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Declares the options that come before a subcommand."""


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app()
    except (CommandError, Refusal, OSError) as error:
        console(stderr=True).print(f"Error: {error}")
        sys.exit(1)
