"""Runs `locustfile.py` against a service of its own. Locust patches its process, so it runs as a child."""

import subprocess
import sys

import typer

from loadtest import rig
from tests.support import ROOT


def main(users: int = 30, seconds: int = 40):
    options = ["--headless", "--only-summary", f"--users={users}", "--spawn-rate=10", f"--run-time={seconds}"]
    with rig.valkey() as url, rig.driftarm(url) as service, rig.on_core(1):
        locust = [
            sys.executable,
            "-m",
            "locust",
            "-f",
            ROOT / "loadtest/locustfile.py",
            "--host",
            service.url,
        ]
        raise typer.Exit(subprocess.call([*locust, *options]))


if __name__ == "__main__":
    typer.run(main)
