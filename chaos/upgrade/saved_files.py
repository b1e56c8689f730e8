"""Files of `Bandit.save`. The release writes them, by running this module with its format and a folder."""

import json
import random
import sys
from pathlib import Path

from msgspec import to_builtins

from chaos.upgrade.cases import CASES
from chaos.upgrade.comparing import check_same
from driftarm_policies import Bandit

LEARNED, OPEN = 160, 20  # decisions


def check_saved_files(release, folder):
    release.python("-m", __name__, str(release.format), folder)
    expected, found = json.loads((folder / "expected.json").read_text()), {}
    for case in CASES[release.format]:
        rewards = json.loads((folder / f"{case.name}.rewards").read_text())
        found[case.name] = _go_on(case, Bandit.load(folder / case.name), rewards)
    title = f"{release.commit}, saved files, and their open decisions' rewards"
    check_same(title, found, expected, CASES[release.format])


def _go_on(case, bandit, rewards):
    """What it shows now, after the rewards for its open decisions, and after going back to its checkpoint."""
    checkpoints = bandit.checkpoints()
    shown = {"checkpoints": [{"id": each.id, "version": each.version} for each in checkpoints]}
    shown |= {"stats": bandit.stats, "lift": bandit.lift(), "play": bandit.decide(**case.probe).probabilities}
    shown["receipts"] = [bandit.reward(**each) for each in rewards]
    shown["counts"] = bandit.stats.learned, bandit.stats.reward_sum, bandit.lift().policy.decisions
    bandit.rollback(checkpoints[-1].id)
    shown["play rolled back"] = bandit.decide(**case.probe).probabilities
    return json.loads(json.dumps(to_builtins(shown)))


def _save(case, folder):
    bandit, rng = Bandit(case.config, seed=0), random.Random(0)
    if case.catalogue:
        bandit.put_actions(case.catalogue)

    def decide(count):
        return case.rewards_for([to_builtins(bandit.decide(**case.request(rng))) for _ in range(count)], rng)

    for turn in range(LEARNED):
        for reward in decide(1):
            bandit.reward(**reward)
        if turn == LEARNED // 2:
            bandit.checkpoint()
    rewards = decide(OPEN)
    bandit.save(folder / case.name)
    (folder / f"{case.name}.rewards").write_text(json.dumps(rewards))
    return _go_on(case, bandit, rewards)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    expected = {case.name: _save(case, folder) for case in CASES[int(sys.argv[1])]}
    (folder / "expected.json").write_text(json.dumps(expected))
