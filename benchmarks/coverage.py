"""Learning from logs: how often the intervals of `evaluate` cover the truth, and what a warm start saves."""

import numpy as np

from driftarm.offline.evaluation import Evaluation
from driftarm_policies.api.messages import Question, from_python
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine import choosing, learning
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.offers.logged import LoggedDecision
from driftarm_policies.offers.reading import read_offer
from driftarm_policies.simulation.worlds import WORLDS


def logged_play(rounds, seed, tilt=0.0):
    """The log of a policy whose odds grow by the factor 1 + `tilt` from each action to the next."""
    rng = np.random.default_rng([seed, 2])
    for context, actions, _, rewards, _ in rounds:
        odds = (1 + tilt) ** np.arange(len(actions))
        chosen = rng.choice(len(actions), p=odds / odds.sum())
        outcome = {"probability": odds[chosen] / odds.sum(), "reward": rewards[chosen]}
        yield {"context": context, "actions": actions, "action": actions[chosen]["id"], **outcome}


def covered(seed, rounds=2_000):
    """For the default configuration and then uniform play, whether each interval has the truth."""
    played, config = list(WORLDS["treatments"].rounds(seed, rounds)), BanditConfig()
    evaluation, truths = Evaluation({"default": config}), np.zeros(2)
    for round_, event in zip(played, logged_play(played, seed, tilt=0.5), strict=True):
        logged = from_python(event, LoggedDecision)
        masses = choosing.probabilities(config, evaluation.snapshots[0], read_offer(logged))
        truths += np.array([masses @ round_.means, round_.means.mean()]) / rounds
        evaluation.add(logged)
    return [
        abs(estimate.value - truth) <= estimate.margin
        for result, truth in zip(evaluation.results()[1:3], truths, strict=True)
        for estimate in (result.ips, result.self_normalised, result.doubly_robust)
    ]


def regret_after(history, rounds, seed):
    """The default policy's regret over `rounds`, once it has learned from a log of `history`."""
    config, rng, regret = BanditConfig(), np.random.default_rng(seed), 0.0
    snapshot = first_snapshot(config.policy, seed)
    for event in logged_play(history, seed):
        logged = from_python(event, LoggedDecision)
        ticket = choosing.logged_ticket(config, snapshot, read_offer(logged), logged, rng)
        learning.learn(
            config.policy, snapshot, [learning.Teaching(ticket, logged.reward)], learning.Progress()
        )
    for context, actions, means, rewards, _ in rounds:
        offer = read_offer(from_python({"context": context, "actions": actions}, Question))
        draw, ticket = choosing.choose(config, snapshot, offer, rng)
        chosen = offer.actions.index(draw.action)
        learning.learn(
            config.policy, snapshot, [learning.Teaching(ticket, rewards[chosen])], learning.Progress()
        )
        regret += means.max() - means[chosen]
    return regret


def regrets_warm_and_cold(seed):
    """Over the 1,000 rounds that follow a log of 10,000."""
    rounds = list(WORLDS["treatments"].rounds(seed, 11_000))
    return [regret_after(history, rounds[10_000:], seed) for history in (rounds[:10_000], [])]


if __name__ == "__main__":
    counts = np.sum([covered(seed) for seed in range(100)], axis=0)
    print(
        f"Of 100 seeds, IPS, self-normalised and doubly robust cover {counts[:3]}; for uniform {counts[3:]}"
    )
    warm, cold = np.mean([regrets_warm_and_cold(seed) for seed in range(10)], axis=0)
    print(f"Regret over the next 1,000 rounds: {warm:.1f} warm, and {cold:.1f} cold")
