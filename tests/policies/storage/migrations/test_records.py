"""Records and configurations of the releases that waited for the window."""

import pytest

from driftarm_policies.config import BanditConfig
from driftarm_policies.join.record import Draw
from driftarm_policies.join.reducer import reduce
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.offers.forms import NamedChoice
from driftarm_policies.storage.migrations.configs import upgrade_config
from driftarm_policies.storage.migrations.records import OldSlot, upgrade_record, upgrade_rules


@pytest.mark.parametrize(("sums", "rewards"), [(False, {None: 5}), (True, {"a": 2, None: 3})])
def test_a_reward_that_was_waiting_for_its_window_is_learned_when_that_closes(sums, rewards):
    slot = OldSlot(Ticket(NamedChoice("a", [], [], []), 1, 1, 0), False, rewards)
    rules = upgrade_rules(60, 0, sums, None)
    record, outcomes = upgrade_record(
        1, rules, Draw("a", 1, [1], 0), [], [slot], is_active=True, is_closed=False
    )
    assert reduce(record, outcomes, 30).lessons == []
    [(_, lesson)] = reduce(record, outcomes, 60).lessons
    assert (lesson.reward, lesson.before) == (5, None)


WHOLE = {"window_seconds": 600, "default_reward": None, "aggregation": "first", "range": None}


@pytest.mark.parametrize(
    ("rules", "default"),
    [
        ({}, 0),
        (WHOLE, 0),
        (WHOLE | {"default_reward": -1}, -1),
        (WHOLE | {"range": [1, 5]}, None),
        ({"default_reward": None}, None),
        ({"default_reward": None, "aggregation": "sum"}, 0),
    ],
)
def test_silence_is_0_unless_skipping_was_chosen(rules, default):
    assert BanditConfig.parse(upgrade_config({"rewards": rules})).rewards.default_reward == default
