import pytest

from driftarm_policies.algorithms.restarts import Block
from driftarm_policies.simulation.play import play
from driftarm_policies.simulation.worlds import WORLDS
from tests.policies.kinds import make
from tests.support import AB


@pytest.mark.parametrize(
    ("kind", "path_length", "expected"),
    [
        ("suplinucb", 10, 737),
        ("corral", 10, 929),
        ("corral", 0, 100_000),
        ("corral", 1e-300, 100_000),
        ("corral", 1e12, 1),
    ],
)
def test_block_length_from_the_path_length(kind, path_length, expected):
    restart = {"kind": "path_length", "horizon": 100_000, "path_length": path_length}
    bandit = make(kind, constants="theory", restart=restart)
    list(play(bandit, WORLDS["still"].rounds(0, 1)))  # 20 actions of 8 numbers
    assert bandit._snapshot.block.length == expected


def test_blocks_count_learned_rewards_and_a_restart_forgets():
    bandit = make("squarecb", restart={"kind": "every", "rounds": 10})
    decisions = [bandit.decide(actions=AB) for _ in range(25)]
    for decision in decisions[:9]:
        bandit.reward(decision.id, float(decision.action == "a"))
    assert bandit.stats.restarts == 0 and bandit.decide(actions=AB).probabilities[0] > 0.9
    bandit.reward(decisions[9].id, 0)
    assert bandit.stats.restarts == 1 and bandit.decide(actions=AB).probabilities == [0.5, 0.5]


def test_an_open_block_doubles_its_horizon():
    assert [Block(learned=n).horizon for n in (0, 255, 256, 511, 512)] == [256, 256, 512, 512, 1024]
