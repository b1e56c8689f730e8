"""A bandit for each released policy and each form of features that it takes, and traffic for them."""

import random
from typing import NamedTuple

EXPERTS = ["first", "last", "even"]
LINEAR_POLICIES = ["adaptive", "suplinucb", "squarecb", "corral", "linucb"]
EXPERT_POLICIES = ["exp4", "elimination"]


def named(rng):
    context = {"device": rng.choice(["mobile", "desktop"]), "embedding": [rng.random() for _ in range(3)]}
    actions = [{"id": id, "features": {"topic": rng.choice("xyz"), "price": rng.random()}} for id in "abc"]
    return {"context": context, "actions": actions}


def vectors(rng):
    return {"actions": [{"id": id, "features": [rng.uniform(-0.5, 0.5) for _ in range(4)]} for id in "abc"]}


def interval(rng):
    prices = {"kind": "interval", "low": 10, "high": 50, "step": 5, "payoff": "action"}
    return {"context": {"weekend": rng.random() < 0.3}, "action_set": prices}


def continuous(rng):
    return {"action_set": {"kind": "interval", "low": 10, "high": 50}}


class Case(NamedTuple):
    name: str
    policy: dict
    form: object  # one of the functions above

    def request(self, rng):
        fields = {"bandit": self.name, **self.form(rng)}
        if "experts" in self.policy:
            fields["advice"] = {"first": "a", "last": "c", "even": {"a": 0.25, "b": 0.5, "c": 0.25}}
        return fields

    def decide(self, service, rng, count):
        reply = service.post("/decide/batch", json={"requests": [self.request(rng) for _ in range(count)]})
        decisions = reply.raise_for_status().json()["results"]
        assert all(each.get("recorded") for each in decisions), (self.name, decisions)
        return decisions

    def rewards_for(self, decisions, rng):
        """Requests for /reward. Action `b` and low prices pay most often."""

        def chance(action):
            return (0.7 if action == "b" else 0.3) if isinstance(action, str) else 1 - action / 60

        return [
            {"bandit": self.name, "id": each["id"], "reward": float(rng.random() < chance(each["action"]))}
            for each in decisions
        ]

    def probe(self, service):
        """The version and probabilities for one fixed request, which is never learned from."""
        reply = service.post("/decide", json=self.request(random.Random(0)) | {"deferred": True})
        decision = reply.raise_for_status().json()
        return decision["version"], decision["probabilities"]


def _case(kind, form, **settings):
    restart = [settings["restart"]["kind"]] if "restart" in settings else []
    return Case("-".join([kind, form.__name__, *restart]), {"kind": kind, **settings}, form)


CASES = [
    *(_case(kind, form) for kind in LINEAR_POLICIES for form in (named, vectors, interval)),
    *(_case(kind, form, experts=EXPERTS) for kind in EXPERT_POLICIES for form in (named, vectors)),
    *(_case(kind, continuous) for kind in ("squarecb", "corral")),
    _case("linucb", vectors, window=50, restart={"kind": "every", "rounds": 70}),
    _case("squarecb", named, restart={"kind": "bandit_over_bandit", "horizon": 1_000}),
]


def send_rewards(service, rewards):
    results = service.post("/reward/batch", json={"requests": rewards}).raise_for_status().json()["results"]
    assert results == [{"status": "accepted"}] * len(rewards), results


def train(service, rng, batches):
    """Play batches of 20 rounds on every bandit, and wait until each batch is learned."""
    for _ in range(batches):
        for case in CASES:
            send_rewards(service, case.rewards_for(case.decide(service, rng, 20), rng))
        for case in CASES:
            service.settled(case.name)
