"""Worlds whose rewards are money."""

import numpy as np
from scipy.special import expit

from benchmarks.production.worlds.draws import bare, coins, zipf
from driftarm_policies.simulation.worlds import Round


def donations(rng, rounds, *, tail=2.2):
    """Gifts have a Pareto tail. A larger ask is met less often, and how much less depends on the donor."""
    asks = np.array([5, 12, 30, 75, 200])
    actions = bare(*(f"ask{ask}" for ask in asks))
    sources = ("search", "social", "letter", "event", "friend", "radio")
    generosity = rng.permutation(np.linspace(1.6, 4.2, len(sources)))
    for source in rng.integers(len(sources), size=rounds):
        past_gifts = int(rng.geometric(0.5)) - 1
        comfort = np.exp(generosity[source] + 0.5 * np.log1p(past_gifts))
        gives = 0.3 / (1 + (asks / comfort) ** 2.5)
        gifts = coins(rng, gives) * asks * (1 + rng.pareto(tail, len(asks)))
        context = {"source": sources[source], "past_gifts": past_gifts}
        yield Round(context, actions, gives * asks * tail / (tail - 1), gifts.round(2))


def courses(rng, rounds, *, count=45, fields=6):
    """A preview pays 1 and an enrolment 10 more. Free courses draw previews. At 55%, all interests jump."""
    field, is_free = rng.integers(fields, size=count), rng.random(count) < 0.3
    roles, teaching = ("student", "engineer", "manager", "designer", "retired"), rng.normal(0, 0.4, count)
    before, after = rng.normal(0, 1, (2, len(roles), fields))
    enrols = np.where(is_free, 0.03, rng.beta(5, 14, count))
    prospectus = [
        {"id": f"course{i}", "features": {"field": f"field{field[i]}", "free": bool(is_free[i])}}
        for i in range(count)
    ]
    for t, role in enumerate(zipf(rng, len(roles), rounds, 0.5)):
        interest, listed = before if t < 0.55 * rounds else after, rng.choice(count, 9, replace=False)
        previews = expit(-2 + teaching[listed] + is_free[listed] + interest[role, field[listed]])
        yield Round(
            {"role": roles[role], "on_phone": rng.random() < 0.5},
            [prospectus[i] for i in listed],
            previews * (1 + 10 * enrols[listed]),
            coins(rng, previews) * (1 + 10 * coins(rng, enrols[listed])),
        )


def bookshop(rng, rounds, *, titles=1_200, shelves=14):
    """Every title is discounted by one bandit. The payoff is the margin, and the reward is the sale."""
    cuts = np.linspace(0, 0.42, 7).round(2)
    shelf, is_hardback = rng.integers(shelves, size=titles), rng.random(titles) < 0.35
    cover = np.ceil(rng.gamma(6, 2, titles) * (1 + is_hardback)) - 0.01
    cost = cover * rng.uniform(0.25, 0.5, titles)
    expected_cut = rng.uniform(-0.1, 0.35, shelves)[shelf] + 0.08 * is_hardback + rng.normal(0, 0.05, titles)
    for title in zipf(rng, titles, rounds, 0.8):
        from_comparison = rng.random() < 0.3
        sells = 0.5 * expit((cuts - expected_cut[title] - 0.1 * from_comparison) / 0.05)
        margins = (cover[title] * (1 - cuts) - cost[title]).round(2)
        context = {
            "isbn": f"978-{title:06}",
            "shelf": f"shelf{shelf[title]}",
            "binding": "hardback" if is_hardback[title] else "paperback",
            "cover_price": float(cover[title]),
            "referrer": "comparison" if from_comparison else "direct",
        }
        actions = [
            {"id": f"off{100 * cut:.0f}", "features": {"discount": cut}, "payoff": margin}
            for cut, margin in zip(cuts.tolist(), margins.tolist(), strict=True)
        ]
        yield Round(context, actions, margins * sells, coins(rng, sells))
