"""`python -m chaos.upgrade [CHECK...]`. It needs the repository's git history."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from chaos.upgrade.release import Release
from chaos.upgrade.released_tests import check_released_tests
from chaos.upgrade.side_by_side import check_side_by_side
from chaos.upgrade.stored_data import check_stored_data

CHECKS = {"data": check_stored_data, "replicas": check_side_by_side, "tests": check_released_tests}


def main(checks: Annotated[list[str] | None, typer.Argument(help=f"Default: {' '.join(CHECKS)}")] = None):
    if unknown := set(checks or ()) - CHECKS.keys():
        raise typer.BadParameter(f"{unknown.pop()} is not one of {', '.join(CHECKS)}.")
    # A short path, since Valkey's socket goes in a data folder only if its path fits the kernel's limit.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        release = Release(Path(folder))
        release.check_imports()
        for name in checks or CHECKS:
            CHECKS[name](release, Path(folder))


if __name__ == "__main__":
    typer.run(main)
