"""A batch is only a quicker way to do what one request or reward at a time would."""

import random
from copy import deepcopy

import numpy as np
import pytest
from pytest import approx

from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import DecideRequest, from_python
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.decider import Decider, Inquiry
from driftarm_policies.engine.learning import Progress, Teaching, learn, take_lessons
from driftarm_policies.engine.sampling import sample_zeros
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.join.delays import Traffic
from driftarm_policies.join.lesson import Lesson
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.model import links
from driftarm_policies.offers.forms import Named, NamedChoice
from driftarm_policies.offers.reading import read_offer
from driftarm_policies.rollout.state import Rollout
from driftarm_policies.simulation.worlds import vector_actions
from driftarm_policies.storage.snapshots import dump_snapshot, load_snapshot

CONFIG = BanditConfig.parse({})


def named(rng, ids, **more):
    """The first of the offered `x` is the truth, in every form."""
    chosen = rng.choice(ids, 3, replace=False)
    actions = [{"id": f"a{i}", "features": {"x": float(i % 5), "kind": f"k{i % 3}", **more}} for i in chosen]
    return {"context": {"kind": f"k{rng.integers(3)}", "age": rng.normal()}, "actions": actions}


FORMS = {
    "few ids": lambda rng: named(rng, 5),
    "many ids": lambda rng: named(rng, 200),
    "words and embeddings": lambda rng: named(rng, 200, title="big sale", e=rng.normal(size=8).tolist()),
    "vectors": lambda rng: {"actions": vector_actions(rng.uniform(0, 4, (3, 2)))},
    "prices": lambda rng: {"action_set": {"kind": "interval", "low": 0, "high": 4, "step": 1}},
}
REWARDS = {
    "clicks": lambda rng, x: float(rng.random() < 0.1 + x / 8),
    "money": lambda rng, x: (rng.random() < 0.6) * rng.lognormal(x / 4, 0.5),
}


def inquiry(fields):
    return Inquiry(from_python(fields, DecideRequest), None, None, None, np.random.default_rng)


def decider(snapshot):
    return Decider(CONFIG, snapshot, Rollout(b"salt"))


def teachings(form, rewards, count):
    rng, uniform, made = np.random.default_rng(0), decider(first_snapshot(CONFIG.policy, 0)), []
    for _ in range(count):
        asked = inquiry(FORMS[form](rng))
        asked.generator_for = lambda _: rng
        choice = (ticket := uniform.decide(asked).record.ticket(0)).choice
        x = choice.raw_row[0, 0] if form == "vectors" else choice.points[0] if form == "prices" else None
        made.append(
            Teaching(ticket, float(REWARDS[rewards](rng, dict(choice.features)["x"] if x is None else x)))
        )
    return made


def taught(given, size):
    snapshot, progress = first_snapshot(CONFIG.policy, 0), Progress()
    for start in range(0, len(given), size):
        learn(CONFIG.policy, snapshot, given[start : start + size], progress)
    return snapshot, progress


@pytest.mark.parametrize("rewards", REWARDS)
@pytest.mark.parametrize("form", FORMS)
def test_rewards_learned_in_batches_give_the_same_forecasts(form, rewards):
    given = teachings(form, rewards, 900)
    (alone, _), (together, progress) = taught(given, 1), taught(given, 100)
    assert together.counters.version == together.counters.block.learned == 900
    assert progress.appraised == approx(900, rel=0.5)
    stored, rng = load_snapshot(dump_snapshot(together), CONFIG.policy), np.random.default_rng(1)
    for _ in range(20):
        offer = read_offer(inquiry(FORMS[form](rng)).request).description
        expected, found = alone.model.forecast(offer), together.model.forecast(offer)
        assert (abs(found.mean - expected.mean) <= expected.deviation).all()
        assert stored.model.forecast(offer).mean.tolist() == found.mean.tolist()


@pytest.mark.parametrize("form", ["few ids", "many ids", "words and embeddings", "vectors"])
def test_a_decision_does_not_depend_on_the_others_of_its_turn(form):
    rng, deciding = np.random.default_rng(2), decider(taught(teachings(form, "money", 400), 50)[0])
    asked = [inquiry(FORMS[each](rng)) for each in [form] * 5 + [*FORMS] * 2 + [form] * 3]
    asked.insert(2, inquiry({"actions": [{"id": "a"}, {"id": "a"}]}))
    results = deciding.decide_all(asked)
    assert isinstance(results.pop(2), InvalidInput) and asked.pop(2)
    assert [each.record.draw for each in results] == [deciding.decide(each).record.draw for each in asked]


def test_a_new_unit_in_the_middle_of_a_batch_keeps_the_amounts_that_follow():
    rng = np.random.default_rng(0)
    amounts = np.repeat([1, 1000], [440, 60]) * rng.uniform(1, 2, 500)
    given = [Teaching(Ticket(NamedChoice("a", [], [], []), 1, 1, 0), each) for each in amounts.tolist()]
    snapshot, progress = taught(given, 100)
    assert progress.restarts["drift"] == 1 and snapshot.model.parts[0].amounts.seen > 40
    assert snapshot.model.forecast(Named(["a"], [], [[]])).mean == approx([1500], rel=0.15)


@pytest.mark.parametrize("y", [0.0, 1.0])
def test_a_target_with_a_weight_teaches_what_as_many_targets_would(y):
    mean, variance, likelihood = 0.3, 0.8, 1.0
    for _ in range(5):
        step, shrinkage, its = links.probit_update(mean, variance, y, np.nan, 1)
        mean = mean + step * variance
        variance = variance - shrinkage * variance**2
        likelihood = likelihood * its
    step, shrinkage, its = links.probit_update(0.3, 0.8, y, np.nan, 5)
    assert (0.3 + step * 0.8, 0.8 - shrinkage * 0.8**2, its) == approx((mean, variance, likelihood))


@pytest.mark.parametrize("are_late", [False, True])
def test_a_sample_of_the_zeros_gives_the_true_rates_and_exact_counts(are_late):
    random.seed(0)
    rng, rates = np.random.default_rng(0), {"a": 0.01, "b": 0.04}
    snapshot, progress, clicks = first_snapshot(CONFIG.policy, 0), Progress(), 0
    for _ in range(300):
        lessons = []
        for action in rng.choice([*rates], 100).tolist():
            ticket = Ticket(NamedChoice(action, [], [], []), 0.5, 2, 0)
            click = float(rng.random() < rates[action])
            clicks += click
            if are_late and click and rng.random() < 0.5:
                lessons += [(Lesson(ticket, 0.0), 1), (Lesson(deepcopy(ticket), click, before=0.0), 1)]
            else:
                lessons.append((Lesson(ticket, click), 1))
        take_lessons(
            CONFIG,
            snapshot,
            sample_zeros(CONFIG, snapshot, lessons, 16, progress),
            Traffic(0, 0, 0),
            progress,
        )
    assert (progress.learned, progress.reward_sum) == (30_000, clicks) and progress.skipped_zeros > 15_000
    assert snapshot.model.forecast(Named([*rates], [], [[], []])).mean == approx([*rates.values()], rel=0.3)
    assert not progress.restarts["drift"]
