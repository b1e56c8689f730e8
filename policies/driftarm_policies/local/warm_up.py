"""Compiles or loads every compiled loop, so that no request has to wait for that."""

from pathlib import Path
from typing import Any

from driftarm_policies.local.bandit import Bandit
from driftarm_policies.model import kalman


def warm_up() -> None:
    for kind in ("adaptive", "linucb"):
        for features in ({"number": 1.0}, [1.0]):
            bandit = Bandit({"policy": {"kind": kind}}, seed=0)
            for reward in (0.0, 1.0, 2.0, 3.0):
                bandit.reward(bandit.decide(actions=[{"id": "a", "features": features}]).id, reward)


def is_cached() -> bool:
    """Whether `warm_up` will be quick."""
    loop: Any = kalman.sample
    written = Path(kalman.__file__).stat().st_mtime
    return any(
        index.stat().st_mtime > written for index in Path(loop.stats.cache_path).glob("kalman.sample*.nbi")
    )


if __name__ == "__main__":
    warm_up()
