"""`driftarm evaluate` and `driftarm warm-start`, the commands that read a log."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from rich.table import Column, Table
from typer import Argument, Option

from driftarm.bandits.describing import BanditInfo
from driftarm.cli.options import (
    LOCAL_URL,
    DateOrder,
    DecimalComma,
    Drop,
    Encoding,
    Key,
    Quote,
    Text,
    Url,
    console,
    parse_config,
    warn,
    with_progress,
)
from driftarm.cli.remote import Remote, bandit_path
from driftarm_policies.config import BanditConfig

if TYPE_CHECKING:
    from driftarm.offline.estimators import Estimate
    from driftarm.offline.logs import LogColumns, LogFile

STALL_SECONDS = 10
SLOTS_ASSUMPTION = (
    "Each slot counts as a decision, and is scored with the earlier slots as they were logged. This assumes "
    "that a slot's reward depends on its own action and position, and not on the rest of the page. It is not "
    "the reward of whole pages that a policy would fill by itself."
)
BUDGETS_CAVEAT = (
    "The log's actions draw on budgets. Each policy chooses among the actions that were eligible in the log, "
    "and is charged nothing, so one that scores higher here may only spend its budgets sooner."
)

Log = Annotated[
    Path, Argument(exists=True, dir_okay=False, help="Our export, dsjson, or a CSV file; gzipped or not.")
]
ActionColumn = Annotated[str, Option("--action", help="The CSV column of the action taken.")]
RewardColumn = Annotated[str, Option("--reward", help="The CSV column of its reward.")]
PropensityColumn = Annotated[str, Option("--propensity", help="The CSV column of its probability.")]
BaselineColumn = Annotated[str | None, Option("--baseline", help="The CSV column of the old rule's action.")]
Apprentice = Annotated[
    bool, Option("--apprentice", help="The dsjson is from Personalizer's apprentice mode.")
]
UnitColumn = Annotated[str | None, Option("--unit", help="The CSV column of who each decision was for.")]
PositionColumn = Annotated[str | None, Option("--position", help="The CSV column of the slot's id.")]


def evaluate(
    log: Log,
    config: Annotated[
        list[str] | None, Option(metavar="JSON", help="A configuration to try. Repeatable. Default: {}.")
    ] = None,
    action: ActionColumn = "action",
    reward: RewardColumn = "reward",
    propensity: PropensityColumn = "propensity",
    baseline: BaselineColumn = None,
    unit: UnitColumn = None,
    position: PositionColumn = None,
    drop: Drop = None,
    text: Text = None,
    decimal_comma: DecimalComma = None,
    date_order: DateOrder = None,
    encoding: Encoding = "utf-8",
    quote: Quote = '"',
    apprentice: Apprentice = False,
    json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Estimate what other configurations would have earned, from a log."""
    from driftarm.offline.delimited import Dialect
    from driftarm.offline.evaluation import Evaluation
    from driftarm.offline.logs import LogColumns

    evaluation = Evaluation({each: BanditConfig.parse(parse_config(each)) for each in config or ["{}"]})
    dialect = Dialect(encoding, quote, decimal_comma, date_order)
    columns = LogColumns(
        action, reward, propensity, drop or (), text or (), dialect, baseline, unit, position
    )
    source = _open(log, columns, apprentice=apprentice)
    for line, logged in with_progress(source, "Evaluating", source.count()):
        with source.errors_at_line(line):
            evaluation.add(logged)
    skipped = _report_skipped(source)
    results, differences = evaluation.results(), evaluation.differences()
    for result in results:
        for warning in result.warnings:
            warn(f"{result.policy}: {warning}")
    if evaluation.has_budgets:
        warn(BUDGETS_CAVEAT)
    if json:
        report = {
            "decisions": evaluation.count,
            "skipped": skipped,
            "results": results,
            "differences": differences,
        }
        if evaluation.has_slots:
            report["assumption"] = SLOTS_ASSUMPTION
        return print(msgspec.json.encode(report).decode())

    kinds = " or ".join(sorted(evaluation.clustered_by, reverse=True))
    clustered = f", clustered by {kinds}" if kinds else ""
    titles = ("IPS", "Self-\nnormalised", "Doubly\nrobust", "Effective\nsize")
    table = Table(Column("Policy", overflow="fold"), *(Column(title, justify="right") for title in titles))
    for result in results:
        estimates = map(_shown, (result.ips, result.self_normalised, result.doubly_robust))
        table.add_row(result.policy, *estimates, f"{result.effective_size:,.0f}")
    console().print(f"Mean reward over {evaluation.count:,} decisions, with 95% intervals{clustered}.", table)

    figures = (Column(title, justify="right") for title in ("IPS", "Doubly\nrobust"))
    table = Table(Column("Policy", overflow="fold"), "Against", *figures)
    for each in differences:
        table.add_row(each.policy, each.against, _shown(each.ips), _shown(each.doubly_robust))
    console().print(f"Differences in mean reward, with paired 95% intervals{clustered}.", table)
    if evaluation.has_slots:
        console().print(SLOTS_ASSUMPTION)


def warm_start(
    log: Log,
    bandit: Annotated[str, Option(help="An existing bandit.")],
    action: ActionColumn = "action",
    reward: RewardColumn = "reward",
    propensity: PropensityColumn = "propensity",
    baseline: BaselineColumn = None,
    position: PositionColumn = None,
    drop: Drop = None,
    text: Text = None,
    decimal_comma: DecimalComma = None,
    date_order: DateOrder = None,
    encoding: Encoding = "utf-8",
    quote: Quote = '"',
    apprentice: Apprentice = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Teach a bandit from a log. Run again, it teaches only the lines added at the end since."""
    from driftarm.offline.delimited import Dialect
    from driftarm.offline.logs import LogColumns
    from driftarm.offline.warming import batches, check_log

    dialect = Dialect(encoding, quote, decimal_comma, date_order)
    columns = LogColumns(
        action, reward, propensity, drop or (), text or (), dialect, baseline, position=position
    )
    source = _open(log, columns, apprentice=apprentice, needs_propensity=False)
    path, count = bandit_path(bandit), source.count()
    with Remote(url, key) as remote:
        config = BanditConfig.parse(remote.read(BanditInfo, "GET", path).config)
        batch_ids = remote.read(dict[str, set[str]], "GET", f"{path}/imports")["marks"]
        checked = check_log(source, with_progress(source, "Checking", count), config, batch_ids)
        known, count = checked.known, checked.total
        _report_skipped(source)
        if checked.heaviest > checked.lightest:
            most = checked.heaviest / checked.lightest
            warn(f"The log is subsampled, so by its `pdrop` a decision is taught up to {most:.3g} times.")
        if batch_ids and not known:
            warn(
                f"{bandit} has had other logs. Any decisions that this one shares with them are taught again."
            )
        for batch in batches(with_progress(source, "Teaching", count), checked):
            remote.call("POST", f"{path}/imports", batch)

        least, give_up_at = float("inf"), 0.0
        while pending := remote.read(BanditInfo, "GET", path).stats.pending:
            if pending < least:
                least, give_up_at = pending, time.monotonic() + STALL_SECONDS
            if time.monotonic() > give_up_at:
                warn(f"The learner still has {pending:,} rewards to go.")
                break
            time.sleep(0.1)
    console().print(f"Taught {bandit} {count - known:,} decisions. It had already had {known:,}.")


def _open(log: Path, columns: "LogColumns", *, apprentice: bool, needs_propensity: bool = True) -> "LogFile":
    from driftarm.offline.logs import LogFile

    source = LogFile(log, columns, needs_propensity=needs_propensity, apprentice=apprentice)
    for doubt in source.doubts():
        warn(doubt)
    return source


def _report_skipped(source: "LogFile") -> int:
    if source.events is None:
        return 0
    for note in source.events.notes():
        warn(note)
    return source.events.skipped


def _shown(estimate: "Estimate | None") -> str:
    return "-" if estimate is None else f"{estimate.value:.4g}\n± {estimate.margin:.2g}"
