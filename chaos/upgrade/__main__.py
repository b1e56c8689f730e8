"""`python -m chaos.upgrade [CHECK...]`. It needs the repository's git history."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from chaos.upgrade.earnings import check_earnings
from chaos.upgrade.release import COMMITS, Release
from chaos.upgrade.saved_files import check_saved_files
from chaos.upgrade.stored_data import check_stored_data
from chaos.upgrade.windows import check_windows

CHECKS = "data", "windows", "files", "earnings"


def main(
    checks: Annotated[list[str] | None, typer.Argument(help=f"Default: {' '.join(CHECKS)}")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Of each world, for the earnings.")] = 3,
):
    if unknown := set(checks := checks or CHECKS) - set(CHECKS):
        raise typer.BadParameter(f"{unknown.pop()} is not one of {', '.join(CHECKS)}.")
    releases = [Release(format) for format in COMMITS]
    # A short path, since Valkey's socket goes in a data folder only if its path fits the kernel's limit.
    with tempfile.TemporaryDirectory(dir="/tmp") as root:

        def new_folder():
            return Path(tempfile.mkdtemp(dir=root))

        for release in releases:
            if "data" in checks:
                check_stored_data(release, new_folder())
            if "windows" in checks:
                check_windows(release, new_folder())
            if "files" in checks and release.format > 1:  # `Bandit.save` came with format 2
                check_saved_files(release, new_folder())
        if "earnings" in checks:
            check_earnings(releases, new_folder(), seeds)


if __name__ == "__main__":
    typer.run(main)
