"""One interface to a roll-out's calls, for a bandit in this process and for one on two replicas."""

import itertools
import os
import time

import msgspec

from driftarm.bandits.cache import FRESH_SECONDS
from driftarm_policies import Bandit


def partitioned(config):
    """With TEST_PARTITIONS set, the same contract is checked on a bandit that has so many."""
    return {"partitions": int(os.environ.get("TEST_PARTITIONS", 1)), **(config or {})}


class InProcess:
    def __init__(self, config):
        self.now = 1.8e9
        self.bandit = Bandit(config, seed=0, clock=lambda: self.now)

    def call(self, method, *arguments, **fields):
        return msgspec.to_builtins(getattr(self.bandit, method)(*arguments, **fields))

    def wait(self, seconds):
        self.now += seconds


class OverHttp:
    """Its calls go to the replicas by turns."""

    def __init__(self, clocked, config):
        self.clocked, self.name = clocked, clocked.new_bandit(partitioned(config))
        self.replicas = itertools.cycle(clocked.replicas)

    @property
    def now(self):
        return self.clocked.clock()

    def call(self, method, *arguments, **fields):
        service, path = next(self.replicas), f"/bandits/{self.name}"
        if method in ("decide", "reward", "activate", "cancel"):
            reply = service.post(f"/{method}", json={"bandit": self.name, **fields})
        else:
            service.settled(self.name)
            verb, route, body = {
                "configure": ("PUT", "", method == "configure" and partitioned(arguments[0])),
                "put_budgets": ("PUT", "/budgets", {"budgets": arguments and arguments[0]}),
                "lift": ("GET", "/lift", None),
                "reset_lift": ("DELETE", "/lift", None),
                "checkpoint": ("POST", "/checkpoints", None),
                "checkpoints": ("GET", "/checkpoints", None),
                "rollback": ("POST", "/rollback", {"checkpoint": arguments and arguments[0]}),
            }[method]
            reply = service.request(verb, path + route, json=body, params=fields)
        if reply.is_error:
            assert reply.status_code < 500
            raise ValueError(reply.json()["error"]["message"])
        result = reply.json() if reply.content else None
        field = {"checkpoints": "checkpoints", "rollback": "undo"}.get(method)
        return result[field] if field else result

    def wait(self, seconds):
        self.clocked.advance(seconds)
        time.sleep(FRESH_SECONDS)  # after which a replica checks its copy
