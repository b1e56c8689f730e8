"""`driftarm replay`."""

import random
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from rich.table import Column, Table
from typer import Argument, Option

from driftarm.cli.options import (
    Config,
    DateOrder,
    DecimalComma,
    Drop,
    Encoding,
    Key,
    Quote,
    Text,
    console,
    parse_config,
    warn,
    with_progress,
)
from driftarm.cli.remote import remote_bandit
from driftarm.runtime.errors import CommandError
from driftarm_policies import Bandit


def replay(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="A CSV file, gzipped or not.")],
    label: Annotated[str, Option(help="The column that names each row's right action.")],
    drop: Drop = None,
    text: Text = None,
    decimal_comma: DecimalComma = None,
    date_order: DateOrder = None,
    encoding: Encoding = "utf-8",
    quote: Quote = '"',
    shuffle: Annotated[bool, Option("--shuffle", help="Play the rows in random order.")] = False,
    rounds: Annotated[int | None, Option(min=1, help="Stop after this many rows.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    config: Config = None,
    url: Annotated[str | None, Option(help="Play against this service, not in process.")] = None,
    bandit: Annotated[str | None, Option(help="With --url: teach this one, and give it --config.")] = None,
    key: Key = None,
) -> None:
    """Play a labelled table as a bandit problem, in which choosing a row's label pays 1."""
    from driftarm.offline.delimited import Dialect
    from driftarm.offline.replay import play, read_cases
    from driftarm.offline.tables import TableFile

    if bandit and not url:
        raise CommandError("--bandit names a bandit of a running service, so it needs --url.")
    fields = None if config is None else parse_config(config)
    table = TableFile(file, Dialect(encoding, quote, decimal_comma, date_order), key=label, text=text or [])
    cases, notes = read_cases(table, label=label, drop=drop or [])
    for note in notes:
        warn(note)
    classes = list(dict.fromkeys(case.label for case in cases))
    if shuffle:
        random.Random(seed).shuffle(cases)
    cases = cases[:rounds]
    with remote_bandit(url, key, bandit, fields) if url else nullcontext(Bandit(fields, seed=seed)) as player:
        shares = play(player, with_progress(cases, "Playing"), classes)

    results = Table("Player", Column("Right", justify="right"))
    for name, share in shares.items():
        results.add_row(name, f"{share:.1%}")
    console().print(
        f"{len(cases):,} rounds, {len(classes)} actions, {len(cases[0].context)} features.", results
    )
