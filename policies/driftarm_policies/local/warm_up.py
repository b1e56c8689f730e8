"""Compiles or loads every compiled loop, so that no request has to wait for that."""

from driftarm_policies.local.bandit import Bandit


def warm_up() -> None:
    for features in ({"number": 1.0}, [1.0]):
        bandit = Bandit(seed=0)
        for reward in (0.0, 1.0, 2.0):
            bandit.reward(bandit.decide(actions=[{"id": "a", "features": features}]).id, reward)


if __name__ == "__main__":
    warm_up()
