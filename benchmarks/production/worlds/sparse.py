"""Worlds of categories, tags, words and indicators."""

import numpy as np
from scipy.special import expit

from benchmarks.production.worlds.draws import bare, coins, lexicon, zipf
from driftarm_policies.simulation.worlds import Round


def publishers(rng, rounds, *, sites=4_000, creatives=240):
    """A site's hidden genre decides which advertisers do well on it, and the system which formats."""
    domains, genre = lexicon(rng, sites), rng.integers(5, size=sites)
    advertiser, shape = zipf(rng, 16, creatives, 0.5), rng.integers(4, size=creatives)
    affinity, rendering = rng.normal(0, 1, (5, 16)), rng.normal(0, 0.5, (4, 4))
    traffic, polish = rng.normal(-2.2, 0.4, sites), rng.normal(0, 0.35, creatives)
    shapes, systems = ("banner", "native", "video", "square"), ("android", "ios", "windows", "mac")
    ads = [
        {"id": f"creative{i}", "features": {"advertiser": f"adv{advertiser[i]}", "format": shapes[shape[i]]}}
        for i in range(creatives)
    ]
    visits = zip(zipf(rng, sites, rounds), zipf(rng, 4, rounds), zipf(rng, 9_000, rounds, 0.7), strict=True)
    for site, system, postcode in visits:
        bids = rng.choice(creatives, 7, replace=False)
        match = affinity[genre[site], advertiser[bids]] + rendering[system, shape[bids]]
        rates = expit(traffic[site] + polish[bids] + match)
        context = {"site": f"{domains[site]}.example", "os": systems[system], "postcode": f"{postcode:05}"}
        yield Round(context, [ads[i] for i in bids], rates, coins(rng, rates))


def recipes(rng, rounds, *, tags=90, dishes=2_500):
    """Cooks list what they like, and dishes what they are. Each shared tag helps, and some tags sell."""
    names, charm = lexicon(rng, tags), rng.normal(0, 0.35, tags)

    def some_tags(count, most):
        draws = zipf(rng, tags, (count, most), 0.9).tolist()
        return [set(row[: rng.integers(2, most + 1)]) for row in draws]

    def spelled(chosen):
        return [names[tag] for tag in sorted(chosen)]

    traits = some_tags(dishes, 7)
    appeal = np.array([charm[list(each)].sum() for each in traits])
    menu = [{"id": f"dish{i}", "features": {"tags": spelled(each)}} for i, each in enumerate(traits)]
    for likes in some_tags(rounds, 5):
        shown = rng.choice(dishes, 5, replace=False)
        shared = np.array([len(likes & traits[i]) for i in shown])
        cooks = expit(-2.3 + appeal[shown] - appeal.mean() + 1.2 * shared)
        yield Round({"likes": spelled(likes)}, [menu[i] for i in shown], cooks, coins(rng, cooks))


def helpdesk(rng, rounds, *, problems=28):
    """A ticket has a few words about its problem among many that are not. One team solves it, and one may."""
    teams = bare("billing", "delivery", "returns", "accounts", "fraud", "hardware", "sales")
    words = np.array(lexicon(rng, 3_000))
    jargon = rng.integers(100, 900, size=(problems, 25))  # problems share some of it
    skill = np.array([rng.permutation([0.85, 0.4, 0.1, 0.1, 0.1, 0.1, 0.1]) for _ in range(problems)])
    chatter, telling = zipf(rng, len(words), (rounds, 18)), zipf(rng, 25, (rounds, 4))
    for t, problem in enumerate(zipf(rng, problems, rounds, 0.7)):
        said = [*chatter[t, : rng.integers(5, 19)], *jargon[problem, telling[t, : rng.integers(2, 5)]]]
        message = " ".join(words[rng.permutation(said)]).capitalize() + ".?!"[rng.integers(3)]
        context = {"message": message, "channel": ("email", "chat")[rng.integers(2)]}
        yield Round(context, teams, skill[problem], coins(rng, skill[problem]))


def newsletter(rng, rounds, *, topics=40):
    """Subject lines are written afresh for each reader. Their topics drift slowly in and out of fashion."""
    words = np.array(lexicon(rng, 700))
    early, late = rng.normal(0, 0.8, (2, topics))
    by_audience = rng.normal(0, 0.4, (3, topics))
    about, padding = zipf(rng, topics, (rounds, 4, 2), 0.6), zipf(rng, len(words) - topics, (rounds, 4, 5))
    lines = words[rng.permuted(np.concatenate([about, topics + padding], axis=2), axis=2)]
    for t, angle in enumerate(np.linspace(0, 0.75 * np.pi, rounds)):
        audience = rng.integers(3)
        fashion = np.cos(angle) * early + np.sin(angle) * late + by_audience[audience]
        opens = expit(-1.3 + fashion[about[t]].sum(axis=1))
        drafts = [
            {"id": f"draft{t}-{i}", "features": {"subject": " ".join(line).capitalize()}}
            for i, line in enumerate(lines[t].tolist())
        ]
        yield Round({"list": ("trial", "paid", "lapsed")[audience]}, drafts, opens, coins(rng, opens))


def nudges(rng, rounds, *, flags=140):
    """Flags are sent only when set. A nudge may earn 1, or cost 3 if it annoys. Silence earns nothing."""
    actions = bare("email", "push", "text", "call", "silence")
    names, prevalence = lexicon(rng, flags), np.geomspace(0.4, 0.004, flags)
    welcome = rng.normal(0, 1.5, (4, flags)) * (rng.random((4, flags)) < 0.07)
    sore_points = rng.choice(20, (4, 2), replace=False)
    for is_set in rng.random((rounds, flags)) < prevalence:
        annoys = np.array([0.02, 0.15, 0.5])[is_set[sore_points].sum(axis=1)]
        pleases = (1 - annoys) * expit(-1 + welcome @ is_set)
        luck = rng.random(4)
        outcomes = np.select([luck < annoys, luck < annoys + pleases], [-3.0, 1.0])
        context = {f"has_{names[flag]}": True for flag in np.flatnonzero(is_set)}
        yield Round(context, actions, np.append(pleases - 3 * annoys, 0), np.append(outcomes, 0))
