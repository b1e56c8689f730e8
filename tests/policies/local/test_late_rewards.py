"""What a bandit learns from rewards as they really come, with no settings but the window."""

import heapq

import numpy as np
import pytest

from driftarm_policies import Bandit
from tests.policies.kinds import KINDS, policy_of, with_advice

ABC, DAY = [{"id": id} for id in "abc"], 86_400


class Shop:
    """It has a visit each minute."""

    def __init__(self, config, kind="adaptive", seed=0):
        self.now, self.rng, self.coming, self.chosen = 0.0, np.random.default_rng(seed), [], []
        self.bandit = with_advice(Bandit(config, seed=seed, clock=lambda: self.now), kind)

    def play(self, visits, outcomes, request=lambda visit: {}):
        """`outcomes` gives the delay and the fields of each reward, for an action."""
        for visit in range(len(self.chosen), len(self.chosen) + visits):
            while self.coming and self.coming[0][0] <= 60 * visit:
                self.now, _, fields = heapq.heappop(self.coming)
                self.bandit.reward(**fields)
            self.now = 60 * visit
            decision = self.bandit.decide(actions=ABC, **request(visit))
            self.chosen.append(decision.action)
            for delay, fields in outcomes(decision.action):
                heapq.heappush(
                    self.coming, (self.now + delay, self.rng.random(), {"id": decision.id, **fields})
                )

    def share(self, action):
        return np.mean([each == action for each in self.chosen[-len(self.chosen) // 4 :]])


@pytest.mark.parametrize("kind", KINDS)
def test_every_policy_finds_a_slow_winner_from_successes_alone_long_before_a_window_closes(kind):
    shop = Shop({"policy": policy_of(kind), "rewards": {"window_seconds": 7 * DAY}}, kind)
    rates, minutes = {"a": 0.15, "b": 0.1, "c": 0.5}, {"a": 5, "b": 5, "c": 40}
    shop.play(
        2_000,
        lambda a: [(shop.rng.exponential(60 * minutes[a]), {"reward": 1})] * (shop.rng.random() < rates[a]),
    )
    assert shop.share("c") > 0.7


def test_when_only_orders_are_reported_the_best_action_wins_and_the_lift_is_true():
    shop = Shop({"rollout": {"share": 0.5}})
    rates = {"a": 0.03, "b": 0.08, "c": 0.3}
    worths = {"a": 90, "b": 60, "c": 45}
    shop.play(
        5_000,
        lambda a: [(shop.rng.uniform(0, 300), {"reward": worths[a]})] * (shop.rng.random() < rates[a]),
        lambda visit: {"baseline": "b", "unit": visit},
    )
    lift, means = shop.bandit.lift(), [rates[a] * worths[a] for a in shop.chosen]
    assert shop.share("c") > 0.45
    assert 0 < lift.low < 2 * (np.mean(means) / 4.8 - 1) < lift.high


def test_a_group_whose_rewards_come_sooner_does_not_look_better():
    shop, intervals = Shop({"rollout": {"share": 0.5}, "rewards": {"window_seconds": 2 * DAY}}), []
    for _ in range(12):
        shop.play(
            500,
            lambda a: (
                [(min(shop.rng.exponential(3_600 * (8 if a == "b" else 1)), DAY), {"reward": 1})]
                * (shop.rng.random() < 0.4)
            ),
            lambda visit: {"baseline": "b", "unit": visit},
        )
        intervals.append((shop.bandit.lift().low, shop.bandit.lift().high))
    assert intervals[-1][0] is not None and all(low is None or low < 0 < high for low, high in intervals)


def test_a_group_that_is_never_reported_on_is_warned_of():
    shop = Shop({"rollout": {"share": 0.5}})
    for visit in range(400):
        shop.now += 1
        decision = shop.bandit.decide(actions=ABC, baseline="b", unit=visit)
        if decision.group == "policy" and visit % 2:
            shop.bandit.reward(decision.id, 1)
    shop.now += 600
    assert any("None of the baseline's" in warning for warning in shop.bandit.lift().warnings)


@pytest.mark.parametrize("seed", range(3))
def test_refunds_that_come_hours_after_their_orders_turn_the_choice_for_good(seed):
    events = {"order": {}, "refund": {"worth": -1}}
    shop = Shop({"rewards": {"window_seconds": 30 * DAY, "events": events}}, seed=seed)
    chances = {"a": (0.05, 0), "b": (0.3, 0.9), "c": (0.2, 0)}  # of an order, and of its refund

    def outcomes(action):
        steps = [(3_600, {"event": "order", "reward": 20}), (4 * 3_600, {"event": "refund", "reward": 20})]
        return steps[: np.cumprod(shop.rng.random(2) < chances[action]).sum()]

    shop.play(3_000, outcomes)
    assert shop.share("c") > 0.9 and shop.bandit.stats.restarts == 0


def test_rewards_with_no_decision_between_them_are_learned_with_their_silence():
    shop = Shop({"rewards": {"window_seconds": DAY}})
    shop.play(1_000, lambda _: [(6 * 3_600, {"reward": 1})] * (shop.rng.random() < 0.3))
    while shop.coming:  # the shop has closed for the night
        shop.now, _, fields = heapq.heappop(shop.coming)
        shop.bandit.reward(**fields)
    forecasts = shop.bandit.decide(actions=ABC, explain=True).explanation.forecasts
    assert max(each.mean for each in forecasts) == pytest.approx(0.3, abs=0.08)
    assert shop.bandit.stats.restarts == 0


def test_a_price_that_draws_more_views_is_judged_by_the_visitor():
    rng, now, chosen = np.random.default_rng(0), 0.0, []
    bandit = Bandit(seed=0, clock=lambda: now)
    prices = [{"id": "low", "payoff": 10}, {"id": "high", "payoff": 20}]
    for visitor in range(1_500):
        now += 30
        views = [bandit.decide(actions=prices, sticky=visitor)]
        chosen.append(price := views[0].action)
        views += [bandit.decide(actions=prices, sticky=visitor) for _ in range(2 * (price == "high"))]
        if (
            rng.random() < {"low": 0.3, "high": 0.27}[price]
        ):  # 3 against 5.4 a visitor, but 3 against 1.8 a view
            bandit.reward(sticky=visitor, reward=1)
    assert chosen[-400:].count("high") > 360


def test_nothing_that_was_decided_before_a_rollback_is_learned_after_it(tmp_path):
    shop = Shop({"rewards": {"window_seconds": DAY}})
    shop.play(300, lambda action: [(1, {"reward": float(action == "a")})])
    checkpoint = shop.bandit.checkpoint()
    open_ones = [shop.bandit.decide(actions=ABC) for _ in range(300)]
    shop.bandit.rollback(checkpoint.id)
    shop.bandit.save(tmp_path / "bandit")
    bandit = Bandit.load(tmp_path / "bandit", clock=lambda: shop.now)
    for decision in open_ones[:200]:
        bandit.reward(decision.id, -5)
    shop.now += DAY
    assert bandit.stats.learned == 600 and bandit.decide(actions=ABC).version == checkpoint.version
