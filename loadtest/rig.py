"""The rig: the server under test on one core, and wrk with a durable Valkey on another."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

import numpy as np

from driftarm.embedded.server import embedded_server
from tests.support import ROOT, redis_program, running, serving

CONNECTIONS = 32
CORES = sorted(os.sched_getaffinity(0))


class Load(NamedTuple):
    rounds: float  # decisions, each with its reward, in a second
    p99_ms: float
    errors: int


@contextmanager
def on_core(core):
    """Processes started in here keep to that core."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {CORES[core]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def valkey():
    with (
        tempfile.TemporaryDirectory() as folder,
        on_core(1),
        embedded_server(redis_program(), Path(folder)) as url,
    ):
        yield url


@contextmanager
def driftarm(redis_url, *options):
    with (
        on_core(0),
        serving("--redis-url", redis_url, *options, DRIFTARM_DECIDE_TIMEOUT_MS="100") as service,
        on_core(1),
    ):
        yield service


@contextmanager
def baseline(redis_url, vw_options=""):
    command = [sys.executable, "-m", "uvicorn", "--app-dir", ROOT, "loadtest.baseline:app", "--no-access-log"]
    with on_core(0), running(command, REDIS_URL=redis_url, VW_OPTIONS=vw_options) as service:
        yield service


def vectors(rng, actions=20):
    rows = rng.normal(0, 8**-0.5, (actions, 8)).round(4).tolist()
    return {"actions": [{"id": f"a{i}", "features": row} for i, row in enumerate(rows)]}


def named(rng):
    """Ten features in the context, and twenty actions of four. Half are numbers; half have four values."""

    def features(prefix, count):
        numbers = {f"{prefix}{i}": round(rng.normal(), 3) for i in range(count // 2)}
        return numbers | {f"{prefix}{i}": f"v{rng.integers(4)}" for i in range(count // 2, count)}

    return {
        "context": features("c", 10),
        "actions": [{"id": f"a{i}", "features": features("f", 4)} for i in range(20)],
    }


def processor_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def resident_bytes(service):
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(service.process.pid)]))


def drive(service, question, *, seconds, batch=1, connections=CONNECTIONS, click_rate=0):
    """Rewards are 1 with the chance `click_rate`, and otherwise 0. Without it, they are uniform."""
    rng = np.random.default_rng(0)
    with tempfile.NamedTemporaryFile("w") as lines, on_core(1):
        lines.writelines(json.dumps(question(rng))[1:-1] + "\n" for _ in range(997))
        lines.flush()
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}",
            "--timeout=10",
            "-s",
            ROOT / "loadtest/rounds.lua",
        ]
        arguments = lines.name, token_hex(2), str(batch), str(click_rate)
        output = subprocess.check_output([*command, service.url, "--", *arguments])
    requests, p99_ms, errors = json.loads(output.splitlines()[-1])
    return Load(requests * batch / 2, p99_ms, errors)
