"""A converted bandit must earn as much as the release's own would have, at once and as it learns on."""

import pickle

import numpy as np
from msgspec.structs import replace

from chaos.upgrade import player
from chaos.upgrade.games import GAMES, game
from driftarm_policies import Bandit
from driftarm_policies.config import BanditConfig
from driftarm_policies.local.saving import read_bandit, write_bandit
from driftarm_policies.storage.migrations.configs import upgrade_config
from driftarm_policies.storage.migrations.snapshots import upgrade_snapshot

# The most that may be lost, as a share of what the best play gains over uniform play. The two bandits draw
# differently, so in one world they part by chance; the mean over all worlds has little of that.
MAX_LOSS, MAX_MEAN_LOSS = 0.05, 0.02
# Here rewards have a long tail and actions nearly tie: one bandit earns 0.54 to 0.91 by its draws alone.
MAX_LOSS_IN = {"baskets": 0.2, "mean": MAX_MEAN_LOSS}


def check_earnings(releases, folder, seeds):
    first, second = releases
    parts = _compare(first.commit, first, folder / "first", seeds)
    _compare(second.commit, second, folder / "second", seeds)
    _compare(f"{first.commit}, then {second.commit}", second, folder / "both", seeds, inherits=parts)


def _compare(title, release, folder, seeds, inherits=None):
    folder.mkdir()
    paths = {name: [folder / f"{name}-{seed}.game" for seed in range(seeds)] for name in GAMES}
    for name in GAMES:
        for seed, path in enumerate(paths[name]):
            source = inherits and str(inherits / f"{path.stem}.parts")
            path.write_bytes(pickle.dumps(game(name, seed) | {"inherits": source}))
    release.python("-m", player.__name__, str(release.format), folder)

    earned = {name: np.mean([*map(_old_and_new, paths[name])], axis=0) for name in GAMES}
    earned["mean"] = np.mean([*earned.values()], axis=0)
    print(f"\nEarnings under {title}, and once converted. Uniform play is 0, and the best is 1.")
    for name, (old, new) in earned.items():
        print(f"{name:>16}: at once {old[0]:.3f} -> {new[0]:.3f}, learning on {old[1]:.3f} -> {new[1]:.3f}")
    for name, (old, new) in earned.items():
        assert max(old - new) <= MAX_LOSS_IN.get(name, MAX_LOSS), (title, name)
    return folder


def _old_and_new(path):
    played, saved = pickle.loads(path.read_bytes()), path.with_suffix(".saved")
    if not saved.exists():  # format 1 had no such file, so its snapshot goes into a new bandit's
        Bandit(upgrade_config(played["config"]), seed=played["seed"]).save(saved)
        parts = pickle.loads(path.with_suffix(".parts").read_bytes())
        snapshot = upgrade_snapshot(parts, BanditConfig.parse(played["config"]).policy)
        write_bandit(saved, replace(read_bandit(saved), snapshot=snapshot))
    return pickle.loads(path.with_suffix(".earned").read_bytes()), player.earnings(Bandit.load(saved), played)
