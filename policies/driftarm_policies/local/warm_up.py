"""Compiles or loads every compiled loop, so that no request has to wait for that."""

from contextlib import suppress
from pathlib import Path

from driftarm_policies.compiled import cache_folder
from driftarm_policies.local.bandit import Bandit

_DONE = cache_folder(Path(__file__)) / "warmed-up"


def warm_up() -> None:
    for kind in ("adaptive", "linucb", "squarecb"):
        for features in ({"number": 1.0}, [1.0]):
            bandit = Bandit({"policy": {"kind": kind}}, seed=0)
            for reward in (0.0, 1.0, 2.0, 3.0):
                bandit.reward(bandit.decide(actions=[{"id": "a", "features": features}]).id, reward)
    with suppress(OSError):  # with nowhere to cache, each start compiles
        _DONE.parent.mkdir(parents=True, exist_ok=True)
        _DONE.touch()


def is_cached() -> bool:
    """Whether `warm_up` will be quick."""
    return _DONE.exists()


if __name__ == "__main__":
    warm_up()
