"""The default policy under other units, late rewards, and worlds that stand still."""

from statistics import fmean

from benchmarks.peers import PEERS, VW_DEFAULT
from driftarm_policies import Bandit
from driftarm_policies.simulation.play import play
from driftarm_policies.simulation.worlds import STILL_WORLDS, WORLDS

SEEDS = range(3)


def mean_regret(world, *, player=lambda seed: Bandit(seed=seed), change=lambda r: r, delay=0):
    return fmean(
        sum(play(player(seed), map(change, WORLDS[world].rounds(seed)), delay=delay)) for seed in SEEDS
    )


def scaled(features, factor):
    """`features` with the first number multiplied."""
    if isinstance(features, list):
        return [features[0] * factor, *features[1:]]
    numbers = [name for name, value in features.items() if type(value) in (int, float)]
    return features | {name: features[name] * factor for name in numbers[:1]}


def units():
    print("| World | Rewards x 1,000 | x 0.001 | A feature x 1,000 | x 0.001 |\n|---|--:|--:|--:|--:|")
    changes = [lambda r, k=k: r._replace(rewards=k * r.rewards) for k in (1e3, 1e-3)] + [
        lambda r, k=k: r._replace(
            context=scaled(r.context, k),
            actions=[a | {"features": scaled(a.get("features", {}), k)} for a in r.actions],
        )
        for k in (1e3, 1e-3)
    ]
    for world in ("rotate", "prices", "treatments"):
        plain = mean_regret(world)
        print(
            f"| {world} |",
            " | ".join(f"{mean_regret(world, change=c) / plain - 1:+.1%}" for c in changes),
            "|",
        )


def delays():
    print("\n| World | driftarm, rewards 200 rounds late | VW default, no delay |\n|---|--:|--:|")
    for world in ("rotate", "ads", "prices"):
        ours, theirs = mean_regret(world, delay=200), mean_regret(world, player=PEERS[VW_DEFAULT])
        print(f"| {world} | {ours:,.0f} | {theirs:,.0f} |")


def false_alarms():
    print("\n| Still world | Rounds | Changes reported |\n|---|--:|--:|")
    for name, world in STILL_WORLDS.items():
        bandits = [Bandit(seed=seed) for seed in range(5)]
        rounds = sum(
            len(list(play(bandit, world.rounds(seed, 20_000)))) for seed, bandit in enumerate(bandits)
        )
        print(f"| {name} | {rounds:,} | {sum(bandit.stats.restarts for bandit in bandits)} |")


if __name__ == "__main__":
    units()
    delays()
    false_alarms()
