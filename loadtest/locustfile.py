"""Ad, price and treatment traffic, with late and missing rewards. It fails on any error, or a slow p99."""

import random

import gevent
from locust import FastHttpUser, constant_throughput, events, task

from driftarm_policies.simulation.worlds import WORLDS

P99_MS = 100
RULES = {"window_seconds": 20}
CONFIGS = {
    "ads": {"rewards": RULES | {"default_reward": 0}},
    "prices": {"rewards": RULES},
    "treatments": {"rewards": RULES, "min_probability": 0.02},
}
ROUNDS = {name: list(WORLDS[name].rounds(0, 5_000)) for name in CONFIGS}


class Caller(FastHttpUser):
    abstract = True
    wait_time = constant_throughput(10)
    world: str
    reported: float  # the share of outcomes that reach /reward
    mean_delay_seconds: float

    def on_start(self):
        self.bandit = f"load-{self.world}"
        self.client.put(f"/bandits/{self.bandit}", json=CONFIGS[self.world], name="/bandits")

    @task
    def play(self):
        context, actions, _, rewards, _ = random.choice(ROUNDS[self.world])
        body = {"bandit": self.bandit, "context": context, "actions": actions}
        with self.client.post(
            "/decide", json=body, name=f"/decide {self.world}", catch_response=True
        ) as reply:
            if reply.status_code != 200 or not (decision := reply.json())["recorded"]:
                return reply.failure(f"not recorded ({reply.status_code})")
        reward = float(rewards[[action["id"] for action in actions].index(decision["action"])])
        if reward != CONFIGS[self.world]["rewards"].get("default_reward") and random.random() < self.reported:
            delay = min(random.expovariate(1 / self.mean_delay_seconds), RULES["window_seconds"] - 2)
            body = {"bandit": self.bandit, "id": decision["id"], "reward": reward}
            gevent.spawn_later(delay, self.client.post, "/reward", json=body, name=f"/reward {self.world}")


class Ads(Caller):
    world, weight, reported, mean_delay_seconds = "ads", 3, 1.0, 1


class Prices(Caller):
    world, weight, reported, mean_delay_seconds = "prices", 2, 0.95, 3


class Treatments(Caller):
    world, weight, reported, mean_delay_seconds = "treatments", 1, 0.7, 8


@events.quitting.add_listener
def judge(environment, **_):
    total = environment.stats.total
    if total.num_failures or not total.num_requests or total.get_response_time_percentile(0.99) > P99_MS:
        print(f"Failed: {total.num_failures} errors, and the goal for p99 is {P99_MS} ms.")
        environment.process_exit_code = 1
