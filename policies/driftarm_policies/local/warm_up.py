"""Compiles or loads every compiled loop, so that no request has to wait for that."""

from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

from driftarm_policies.jit import locator
from driftarm_policies.local.bandit import Bandit

# Clicks, amounts, and amounts with zeros have loops of their own.
_REWARDS = (0.0, 1.0), (1.0, 2.0), (0.0, 1.0, 2.0)
_CROWD = {f"number {i}": 1.0 for i in range(200)}  # so many that tables grow, and terms must earn a column
_DONE = "warmed-up"


def warm_up() -> None:
    _play_with_names()
    _play_with_vectors()


def is_cached() -> bool:
    """Whether `warm_up` will be quick."""
    return bool(locator.ROOT) and all((folder / _DONE).exists() for folder in locator.folders)


@contextmanager
def filling_cache() -> Iterator[None]:
    """Compiles in two other processes while the block runs, and then waits for them.

    Numba numbers a loop's cache files as it meets new types. So both play the rewards in the same order.
    """
    spawn = get_context("spawn")
    compilers = [spawn.Process(target=half, daemon=True) for half in (_play_with_names, _play_with_vectors)]
    for compiler in compilers:
        compiler.start()
    yield
    for compiler in compilers:
        compiler.join()
    if not any(compiler.exitcode for compiler in compilers):
        for folder in locator.folders:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _DONE).touch()


def _play_with_names() -> None:
    _play("adaptive", {"number": 1.0, "embedding": [0.5] * 16}, _CROWD)
    # The nearest neighbours forecast only once they have earned weight, here on a zigzag that others miss.
    bandit = Bandit(seed=0)
    for turn in range(60):
        place = turn * 7 % 20
        bandit.reward(bandit.decide(actions=[{"id": "a"}], context={"x": place}).id, place // 2 % 2)


def _play_with_vectors() -> None:
    """And the other policies, which makes this about as much to compile as the other half."""
    for kind in ("adaptive", "linucb", "squarecb"):
        _play(kind, [1.0])
    _play("linucb", {"number": 1.0}, _CROWD)


def _play(kind: str, features: Any, context: dict[str, float] | None = None) -> None:
    for rewards in _REWARDS:
        bandit = Bandit({"policy": {"kind": kind}}, seed=0)
        for reward in 2 * rewards:
            decision = bandit.decide(actions=[{"id": "a", "features": features}], context=context)
            bandit.reward(decision.id, reward)


if __name__ == "__main__":
    if not is_cached():
        with filling_cache():
            print("Compiling the policies.", flush=True)
        if locator.ROOT and not is_cached():
            raise SystemExit("The policies did not compile.")
