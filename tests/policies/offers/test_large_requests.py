"""A small request cannot cost a lot: it is made cheap, or refused by a limit that the message names."""

import json

import numpy as np
import pytest
from msgspec import Raw

from driftarm_policies import Bandit
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_VALUES
from driftarm_policies.api.messages import DecideRequest, from_json, from_python
from driftarm_policies.model.features.text import MAX_READ, readable_texts
from driftarm_policies.offers.reading import read_offer

NAME = "n" * 4_000


def offer(features, count):
    return {"actions": [{"id": str(i), "features": features} for i in range(count)]}


def numbers(count):
    return {str(i): 1.5 for i in range(count)}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (offer({NAME: numbers(2_000)}, 1), r"actions\[0\].features`, the dotted names take more than 2 MiB"),
        (offer({NAME: [*[1.5] * 1_999, None]}, 1), "the dotted names take more than 2 MiB"),
        (offer({NAME: [*map(str, range(2_000))]}, 1), "the dotted names take more than 2 MiB"),
        (offer({"\N{GRINNING FACE}" * 1_000: numbers(600)}, 1), "the dotted names take more than 2 MiB"),
        (offer({NAME: numbers(500)}, 7), "more than 12 MiB in all"),
        (offer({NAME: [1.5] * 16}, 200), "more than 12 MiB in all"),
        (offer({"a": [[]] * 2_000}, 151), "more than 300,000 values"),
        (offer(dict.fromkeys(map(str, range(2_000))), 151), "more than 300,000 values"),
        (offer({str(i): [1] * 8 for i in range(7)}, 2_000), "more than 100000 features in all"),
        (offer({str(i): [1] * 4_096 for i in range(4)}, 1), "more than 2000 features, where an embedding"),
    ],
)
def test_a_harmful_request_is_refused_by_name(fields, message):
    bandit = Bandit(seed=0)
    with pytest.raises(InvalidInput, match=message):
        bandit.decide(**fields)
    assert bandit.stats.decisions == 0


def test_stored_actions_count_towards_the_bytes():
    bandit, actions = Bandit(seed=0), offer({NAME: numbers(500)}, 7)["actions"]
    bandit.put_actions(actions)
    ids = [action["id"] for action in actions]
    assert bandit.decide(actions=ids[:6]).recorded
    with pytest.raises(InvalidInput, match="more than 12 MiB"):
        bandit.decide(actions=ids)


def test_a_long_name_is_not_repeated_for_each_number_of_an_embedding():
    read = read_offer(from_python(offer({NAME: [1.5] * 2_000}, 50), DecideRequest))
    assert len(read.packed(deferred=False)) < 1_100_000


def test_too_many_lists_are_refused_before_they_are_parsed():
    body = json.dumps(offer({'quoted " and \\': [[]] * 2_000}, 151)).encode()
    with pytest.raises(InvalidInput, match="more than 300,000 lists and objects"):
        from_json(body, DecideRequest)
    assert len(from_json(b"[%b]" % body, list[Raw])) == 1  # in a batch, it is refused on its own


def test_brackets_in_text_are_no_lists():
    fields = offer({"a": "\\", "b": '"' + "[{" * 2_000}, 2 * MAX_VALUES // 4_000)
    assert from_json(json.dumps(fields).encode(), DecideRequest) == from_python(fields, DecideRequest)


def test_long_texts_share_what_is_read_and_no_word_is_split():
    terms = [("a", "word " * 800), ("b", "word " * 800), ("c", "word " * 800), ("d", "red shoes"), ("e", "x")]
    assert readable_texts(terms[1:]) == terms[1:4]
    share = "word " * (MAX_READ // 4 // 5)
    assert readable_texts(terms) == [("a", share), ("b", share), ("c", share), ("d", "red shoes")]
    assert readable_texts(terms[:1], lists=2_000) == [("a", "word " * 20)]


@pytest.mark.parametrize("kind", ["squarecb", "corral"])
def test_a_large_ball_has_the_probabilities_that_listing_its_support_gives(kind, monkeypatch):
    def play():
        bandit = Bandit({"policy": {"kind": kind}}, seed=0)
        ball = {"kind": "ball", "center": [0] * 3, "radius": 1}
        for _ in range(40):
            decision = bandit.decide(action_set=ball)
            bandit.reward(decision.id, decision.action[0])
            yield [decision.probability, *decision.action]

    listed = list(play())
    monkeypatch.setattr("driftarm_policies.engine.drawing.MAX_SUPPORT_NUMBERS", 0)
    np.testing.assert_allclose(list(play()), listed)


def test_vectors_too_many_for_the_solver_still_get_a_distribution():
    rows = np.random.default_rng(0).uniform(-1, 1, (500, 512))
    actions = [{"id": str(i), "features": row} for i, row in enumerate(rows)]
    bandit = Bandit({"policy": {"kind": "squarecb"}}, seed=0)
    for _ in range(6):
        decision = bandit.decide(actions=actions)
        bandit.reward(decision.id, rows[int(decision.action), 0])
    assert sum(decision.probabilities) == pytest.approx(1)
    assert max(decision.probabilities) > min(decision.probabilities) > 0
