"""A data folder and backups that a release stored must show under this code what they show under it.

The two then learn differently. So after new rewards they must agree only on the counts, while this code must
reach one result from the folder, from the backups, and through `kill -9` in the middle of the migration.
"""

import os
import random
import shutil
import signal
import subprocess
import time

import redis

from chaos.upgrade.cases import CASES
from chaos.upgrade.comparing import BATCHING, check_same
from chaos.upgrade.release import CURRENT
from tests.support import DRIFTARM, free_port, redis_program, run, serving

COUNTS = "decisions", "rewards", "learned", "reward_sum", "pending", "set_aside"
BATCH, TRAINING_BATCHES = 20, 8
KILLS = 3


def check_stored_data(release, folder):
    cases, data, backups = CASES[release.format], folder / "data", folder / "backups"
    rewards = _make_data(release, cases, data, backups)

    def copy(name):
        return shutil.copytree(data, folder / name)

    def shown(environment, data, backups=None):
        return _shown(release, cases, environment, data, backups)

    def learn(environment, data):
        return _learn(release, cases, environment, data, rewards)

    def check(title, found, expected, *leeway):
        check_same(f"{release.commit}, {title}", found, expected, *leeway)

    released, upgraded, killed, restored = (*map(copy, ("old", "new", "killed")), folder / "restored")
    as_stored = shown(release.environment, released)
    check("data folder", shown(CURRENT, upgraded), as_stored, cases)
    learned = learn(CURRENT, upgraded)
    counts = {
        name: {"stats": {field: each["stats"][field] for field in COUNTS}}
        for name, each in learn(release.environment, released).items()
    }
    check("counts after the open decisions' rewards", learned, counts)

    as_restored = shown(release.environment, folder / "again", backups)
    check("backups", shown(CURRENT, restored, backups), as_restored, cases)
    check("backups after the rewards", learn(CURRENT, restored), learned, cases, BATCHING)

    rng = random.Random(0)
    migrated = sum(_kill_while_migrating(killed, rng) for _ in range(KILLS))
    assert migrated < len(cases), "the last kill came too late"
    check(f"killed {KILLS} times while migrating", shown(CURRENT, killed), as_stored, cases)
    check("killed, after the rewards", learn(CURRENT, killed), learned, cases, BATCHING)


def _embedded(data):
    return "--data-dir", str(data), "--redis-server", str(redis_program())


def _make_data(release, cases, data, backups):
    """Each bandit is left with rewards unlearned and decisions open. Returns the rewards for those."""
    rng = random.Random(0)
    with serving(*_embedded(data), **release.environment) as service:
        for case in cases:
            service.put(f"/bandits/{case.name}", json=case.config).raise_for_status()
            if case.catalogue:
                service.put(
                    f"/bandits/{case.name}/actions", json={"actions": case.catalogue}
                ).raise_for_status()
        for batch in range(TRAINING_BATCHES):
            _train(service, cases, rng)
            if release.format > 1 and batch == TRAINING_BATCHES // 2:
                for case in cases:
                    service.post(f"/bandits/{case.name}/checkpoints").raise_for_status()
    with serving(*_embedded(data), "--role", "serve", **release.environment) as service:
        _reward(service, _decide(service, cases, rng))
        rewards = _decide(service, cases, rng)
        run("backup", backups, "--url", service.url, env=os.environ | release.environment, check=True)
    return rewards


def _decide(service, cases, rng):
    """A batch of decisions by each bandit. Returns their rewards."""
    rewards = {}
    for case in cases:
        decisions = _batch(service, "/decide", case.name, [case.request(rng) for _ in range(BATCH)])
        assert all(each.get("recorded") for each in decisions), (case.name, decisions)
        rewards[case.name] = case.rewards_for(decisions, rng)
    return rewards


def _reward(service, rewards):
    for name, requests in rewards.items():
        results = _batch(service, "/reward", name, requests)
        assert all(each.get("status") == "accepted" for each in results), (name, results)


def _batch(service, route, name, requests):
    reply = service.post(f"{route}/batch", json={"requests": [{"bandit": name, **each} for each in requests]})
    return reply.raise_for_status().json()["results"]


def _train(service, cases, rng):
    before = {case.name: service.settled(case.name, 90)["learned"] for case in cases}
    _reward(service, rewards := _decide(service, cases, rng))
    for name, learned in before.items():
        stats = service.settled(name, 90)
        assert (stats["learned"], stats["set_aside"]) == (learned + len(rewards[name]), 0), (name, stats)


def _play(release, service, case):
    """Near a tie, `adaptive` turns a slight change in a forecast into a large one in its probabilities.

    So its forecasts are compared instead, if the release can show them.
    """
    body = {"bandit": case.name, **case.probe}
    if case.policy["kind"] == "adaptive" and release.format > 1:
        decision = service.post("/decide", json=body | {"explain": True}).raise_for_status().json()
        return {"version": decision["version"], "forecasts": decision["explanation"]["forecasts"]}
    decision = service.post("/decide", json=body).raise_for_status().json()
    return {field: decision[field] for field in ("version", "probabilities")}


def _shown(release, cases, environment, data, backups):
    """All that the release can show of each bandit, while no learner runs."""
    routes, shown = ["", "/log", *["/actions", "/checkpoints", "/lift"] * (release.format > 1)], {}
    with serving(*_embedded(data), "--role", "serve", **environment) as service:
        if backups:
            run("restore", backups, "--url", service.url, env=os.environ | environment, check=True)
        for case in cases:
            replies = (service.get(f"/bandits/{case.name}{route}").raise_for_status() for route in routes)
            pages = {route: reply.json() for route, reply in zip(routes, replies, strict=True)}
            pages["/log"], pages["play"] = service.joined_log(case.name), _play(release, service, case)
            for checkpoint in pages.get("/checkpoints", {}).get("checkpoints", ()):
                del checkpoint["bytes"]
            if release.format == 1:  # which stored its defaults, so its null cannot be told from the default
                del pages[""]["config"]["rewards"]["default_reward"]
            # Its reward model is converted, so it plays a little differently. `earnings.py` checks how well.
            if release.format == 1 and case.policy["kind"] == "adaptive":
                del pages["play"]["probabilities"]
            shown[case.name] = pages
    return shown


def _learn(release, cases, environment, data, rewards):
    """Each bandit once it has learned `rewards`. It must then learn from new decisions too."""
    with serving(*_embedded(data), **environment) as service:
        _reward(service, rewards)
        stats = {case.name: service.settled(case.name, 90) for case in cases}
        for each in stats.values():  # it is sampled from the learner's batches, which are cut by its clock
            del each["estimated_regret"]
        learned = {
            case.name: {"stats": stats[case.name], "play": _play(release, service, case)} for case in cases
        }
        _train(service, cases, random.Random(1))
    return learned


def _kill_while_migrating(data, rng):
    """Kill -9 this code and its Valkey, some way into a bandit. Returns how many it had migrated."""
    command = [*DRIFTARM, "serve", *_embedded(data), "--role", "serve", "--port", str(free_port())]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | CURRENT, **output) as process:
        try:
            for line in process.stdout:
                assert "Uvicorn running" not in line, "nothing was migrated"
                if "was migrated" in line:
                    break
            with redis.from_url(f"unix://{data}/valkey.sock") as store:
                valkey = store.info()["process_id"]
            time.sleep(rng.uniform(0, 0.1))
            os.kill(valkey, signal.SIGKILL)
        finally:
            process.kill()
        return 1 + process.stdout.read().count("was migrated")
