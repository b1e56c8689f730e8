"""The alternative that a team would build: Vowpal Wabbit behind FastAPI, with Redis holding the tickets.

The model lives in this one process, so there can be no replicas, and a crash loses it.
"""

import gc
import json
import os
import random

import vowpalwabbit
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel
from redis.asyncio import Redis

Named = dict[str, float | str]


class Action(BaseModel):
    id: str
    features: list[float] | Named


class Question(BaseModel):
    id: str
    context: Named = {}
    actions: list[Action]


class Outcome(BaseModel):
    id: str
    reward: float


def text(features):
    if isinstance(features, list):
        return " ".join([f"{name}:{value}" for name, value in enumerate(features)])
    return " ".join(
        [f"{name}{'=' if type(value) is str else ':'}{value}" for name, value in features.items()]
    )


app, tickets = FastAPI(), Redis.from_url(os.environ["REDIS_URL"])
learner = vowpalwabbit.Workspace(f"--cb_explore_adf --squarecb --quiet {os.environ['VW_OPTIONS']}")


@app.post("/decide")
async def decide(question: Question) -> dict:
    shared = [f"shared |U {text(question.context)}"] if question.context else []
    rows = [f"|A {f'id={a.id} ' if shared else ''}{text(a.features)}" for a in question.actions]
    masses = learner.predict(shared + rows)
    index = random.choices(range(len(rows)), masses)[0]
    await tickets.set(question.id, json.dumps((shared, rows, index, masses[index])), ex=600)
    return {"id": question.id, "action": question.actions[index].id, "probabilities": masses}


@app.post("/reward")
async def reward(outcome: Outcome) -> dict:
    if not (stored := await tickets.getdel(outcome.id)):
        raise HTTPException(404)
    shared, rows, index, mass = json.loads(stored)
    rows[index] = f"0:{-outcome.reward}:{mass} {rows[index]}"
    learner.learn(shared + rows)
    return {"status": "accepted"}


@app.get("/readyz")
async def ready() -> bool:
    return await tickets.ping()


# The collector gets the same settings as driftarm's.
gc.freeze()
gc.set_threshold(50_000, 20, 100)
