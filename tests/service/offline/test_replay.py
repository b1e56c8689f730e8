import gzip
import re

import numpy as np
import pytest

from tests.support import run


@pytest.fixture
def separable(tmp_path):
    lines = [
        f"{1000 * x:.1f},{'high' if x > 0 else '[low]'}" for x in np.random.default_rng(0).normal(size=600)
    ]
    path = tmp_path / "rows.csv.gz"
    path.write_bytes(gzip.compress("\n".join(["x,answer", *lines]).encode()))
    return path


@pytest.mark.parametrize("remote", [False, True])
def test_replay_beats_the_best_constant_action(separable, service, remote):
    before = service.get("/bandits").json()
    result = run("replay", separable, "--label", "answer", *(["--url", service.url] if remote else []))
    overall, _, constant, uniform = map(float, re.findall(r"([\d.]+)%", result.stdout))
    assert overall > 75 and 50 <= constant < 55 and uniform == 50
    assert len(service.get("/bandits").json()["bandits"]) == len(before["bandits"])


def test_a_missing_column_is_named(separable):
    result = run("replay", separable, "--label", "label")
    assert result.returncode == 1 and "no column 'label'. Its columns: x, answer." in result.stderr
