"""`driftarm export`."""

import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from driftarm.bandits.describing import BanditInfo
from driftarm.cli.options import LOCAL_URL, Key, Url, console, warn
from driftarm.cli.remote import Outage, Remote, bandit_path
from driftarm.log.cursors import has_reached
from driftarm.log.pages import EntryPage
from driftarm.runtime.errors import CommandError

if TYPE_CHECKING:
    from driftarm.offline.exporting import Sink

POLL_SECONDS = 0.5
# How long the log waits for a follower that has gone: one that can go on where it stopped, and any other.
HOLD_SECONDS, SHORT_HOLD_SECONDS = 86_400, 60

Format = Literal["jsonl", "parquet", "dsjson"]


def export(
    bandit: str = "default",
    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="PATH", help="A file, or a folder/. Run again to bring it up to date."
        ),
    ] = None,
    format: Annotated[
        Format | None, Option(help="Default: parquet for a folder; by a file's suffix; or else jsonl.")
    ] = None,
    follow: Annotated[bool, Option("--follow", help="Keep going, until stopped.")] = False,
    rotate_seconds: Annotated[float, Option(min=0, help="How often a folder gets a new file.")] = 60,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Write a bandit's log of decisions, each joined to its reward."""
    from driftarm.offline.exporting import open_folder, open_output

    path = Path(output) if output else None
    if output and path and _is_folder(output, format, follow=follow):
        if format not in (None, "parquet"):
            raise CommandError(f"A folder takes only Parquet. For {format}, name a file.")
        opening = open_folder(path, bandit, rotate_seconds)
    elif (format := format or _format_of(path)) == "parquet" and (follow or not path):
        raise CommandError("A Parquet file cannot grow. It needs --output, and with --follow a folder/.")
    else:
        opening = open_output(path, format, bandit)
    with closing(Remote(url, key)) as remote, ExitStack() as stack:
        if not remote.read(BanditInfo, "GET", bandit_path(bandit)).config["log_megabytes"]:
            raise CommandError(f"The bandit {bandit!r} keeps no log, since its `log_megabytes` is 0.")
        if (sink := stack.enter_context(opening)).cursor:
            console(stderr=True).print(f"Going on from where the last export to {output} stopped.")
        _copy(remote, bandit, sink, follow=follow)
    if sink.left_out:
        warn(f"dsjson cannot hold a continuous action set, so {sink.left_out:,} decisions were left out.")
    console(stderr=True).print(f"Exported {sink.written:,} decisions.")


def _copy(remote: Remote, bandit: str, sink: "Sink", *, follow: bool) -> None:
    from driftarm.offline.joining import OpenDecisions

    route, end, stopping = f"{bandit_path(bandit)}/log/entries?", None, list[int]()
    if follow:
        route += (
            f"follower={sink.follower}&hold_seconds={HOLD_SECONDS if sink.open_path else SHORT_HOLD_SECONDS}&"
        )
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda number, _: stopping.append(number))
    with closing(OpenDecisions(sink.open_path, sink.cursor)) as opened:
        while not stopping:
            query = f"kept_from={opened.kept_from}" + (f"&after={sink.cursor}" if sink.cursor else "")
            try:
                page = remote.read(EntryPage, "GET", route + query)
            except Outage as outage:
                if not (follow and end):
                    raise
                warn(f"{outage} Trying again.")
                time.sleep(2)
                continue
            decisions = opened.join(page)
            _warn_of_gaps(page, orphans=len(page.rewards) - len(decisions), resumed=bool(sink.cursor))
            sink.write(decisions, page.next)
            opened.forget(page)
            end = end or page.end
            if follow and page.next == page.end:
                time.sleep(POLL_SECONDS)
            elif not follow and (page.next == page.end or has_reached(page.next, end)):
                break


def _is_folder(output: str, format: Format | None, *, follow: bool) -> bool:
    is_implied = follow and format == "parquet" and not Path(output).suffix
    return is_implied or output.endswith("/") or Path(output).is_dir()


def _format_of(output: Path | None) -> Format:
    suffix = output.suffix.lower() if output else ""
    if suffix in (".csv", ".gz"):
        raise CommandError(f"--output cannot be a {suffix} file. Use .jsonl, .parquet or .dsjson.")
    return "parquet" if suffix == ".parquet" else "dsjson" if suffix == ".dsjson" else "jsonl"


def _warn_of_gaps(page: EntryPage, *, orphans: int, resumed: bool) -> None:
    if page.outrun and resumed:
        warn(
            "The log has outrun this export, or was reset: some decisions are missing. "
            "Raise `log_megabytes` or `log_days`."
        )
    elif page.outrun:
        warn("The log is bounded, and its oldest decisions have been trimmed.")
    if orphans:
        warn(f"{orphans:,} decisions are missing, because the log had trimmed them before they were read.")
