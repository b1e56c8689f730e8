"""Worlds with embeddings: in the context, in the actions, and in both."""

import numpy as np
from scipy.special import expit

from benchmarks.production.worlds.draws import bare, coins, encoder, zipf
from driftarm_policies.simulation.worlds import Round


def prompts(rng, rounds, *, subjects=18, meanings=40):
    """Prompts cluster by subject, and each language model has its strong subjects. Some fail long prompts."""
    models = bare("tiny", "coder", "writer", "reasoner", "polyglot")
    centres, strength = rng.normal(size=(subjects, meanings)), rng.normal(0, 1.2, (subjects, len(models)))
    subject, tokens = zipf(rng, subjects, rounds, 0.6), rng.lognormal(6, 1, rounds).astype(int)
    vectors = encoder(rng, meanings, 768)(0.7 * centres[subject] + rng.normal(0, 0.8, (rounds, meanings)))
    logits = strength[subject] - np.outer(np.log(tokens) - 6, [0.8, 0, 0.3, -0.4, 0])
    for vector, length, approves in zip(vectors, tokens.tolist(), expit(logits - 0.5), strict=True):
        context = {"prompt": vector.tolist(), "tokens": length, "client": f"sdk{rng.integers(6)}"}
        yield Round(context, models, approves, coins(rng, approves))


def gallery(rng, rounds, *, photos=6_000, meanings=20):
    """Photos are seldom shown twice, so they are judged by their looks. Each page wants a different look."""
    pages, looks = ("home", "search", "profile"), rng.normal(size=(photos, meanings))
    wanted = (rng.normal(0, 0.9, meanings) + rng.normal(0, 0.8, (len(pages), meanings))) / meanings**0.5
    is_free = rng.random(photos) < 0.3
    library = [
        {"id": f"photo{i}", "features": {"image": vector, "licence": "free" if is_free[i] else "paid"}}
        for i, vector in enumerate(encoder(rng, meanings, 128)(looks).tolist())
    ]
    for page in zipf(rng, len(pages), rounds, 0.7):
        found = rng.choice(photos, 5, replace=False)
        saves = expit(-2 + looks[found] @ wanted[page] + 0.6 * is_free[found])
        yield Round({"page": pages[page]}, [library[i] for i in found], saves, coins(rng, saves))


def vacancies(rng, rounds, *, jobs=900, skills=7):
    """People apply for jobs that are near their skills. Two different encoders describe the two sides."""
    needs, has = rng.normal(size=(jobs, skills)), rng.normal(size=(rounds, skills))
    importance, is_remote = rng.dirichlet(np.full(skills, 2.0)), rng.random(jobs) < 0.35
    board = [
        {"id": f"job{i}", "features": {"advert": vector, "remote": bool(is_remote[i])}}
        for i, vector in enumerate(encoder(rng, skills, 32)(needs).tolist())
    ]
    for person, vector in zip(has, encoder(rng, skills, 56)(has).tolist(), strict=True):
        listed, is_rural = rng.choice(jobs, 6, replace=False), rng.random() < 0.3
        distance = (needs[listed] - person) ** 2 @ importance
        applies = expit(1 - 1.5 * distance + is_rural * (1.6 * is_remote[listed] - 0.8))
        context = {"resume": vector, "area": "rural" if is_rural else "urban"}
        yield Round(context, [board[i] for i in listed], applies, coins(rng, applies))
