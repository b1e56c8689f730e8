"""The system under test: two replicas, and one Redis behind a proxy, a pair under Sentinel, or a cluster."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import product
from pathlib import Path

from chaos import ads
from chaos.proxy import Proxy
from tests.redis_servers import ReplicatedCluster, Server, Watched
from tests.support import AB, eventually, free_port, serving

WINDOW_SECONDS = 1.5
MAX_BACKLOG = 150
SKIPPING = {"window_seconds": 600, "default_reward": None}  # so each reward is one step of the snapshot
EVENTS = {"order": {"worth": 2}, "refund": {"worth": -1}}
BANDITS = {
    "first": {"rewards": SKIPPING},
    "summed": {"rewards": {"window_seconds": WINDOW_SECONDS, "aggregation": "sum"}},
    "clicks": {
        "policy": {"kind": "corral"},
        "rewards": {"window_seconds": WINDOW_SECONDS},
    },
    "ramped": {"rewards": SKIPPING, "rollout": {"share": 0.2}},  # and rolled back
    "pages": {"rewards": {"window_seconds": WINDOW_SECONDS, "aggregation": "sum"}},  # of two slots each
    # It is rewarded by unit. No window closes, so all its silence is learned early, and amended.
    "shop": {"rewards": {"window_seconds": 600, "aggregation": "sum", "events": EVENTS}},
    "ads": {"rewards": SKIPPING, "min_probability": 0.2},  # with budgets and a cap
    "sticky": {"rewards": SKIPPING, "min_probability": 1},  # so that a second draw would show
    "volatile": {"rewards": SKIPPING},  # the only one that is reset or deleted, since that excuses its losses
}


class System:
    def __init__(self, stack, topology, environment):
        self._stack, self._environment = stack, environment
        folder = self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if topology:
            self.redis = {"Sentinel": Watched, "Cluster": ReplicatedCluster}[topology](stack, folder)
            self._options, self.proxy = self.redis.options, None
        else:
            self.redis = self.start_redis()
            self.proxy = stack.enter_context(closing(Proxy(self.redis.port)))
            self._options = "--redis-url", self.proxy.url
        with ThreadPoolExecutor() as pool:
            self.replicas = list(pool.map(self._start, [free_port(), free_port()]))

    def reset_bandits(self):
        self.partitions = dict.fromkeys(BANDITS, 1)
        for name in BANDITS:
            send(self.replicas[0], "PUT", f"/bandits/{name}?reset=true", self.config(name))
        ads.put_budgets(partial(send, self.replicas[0]))
        self.warm()

    def config(self, bandit):
        return BANDITS[bandit] | {"partitions": self.partitions[bandit]}

    def primary_urls(self):
        """As the replicas reach them."""
        if isinstance(self.redis, ReplicatedCluster):
            return [primary.url for primary in self.redis.primaries]
        return [(self.proxy or self.redis.master).url]

    def warm(self):
        """A worker can decide through an outage only for a bandit that it has met."""
        for replica in self.replicas:
            for name in BANDITS:
                is_recording(replica, name)

    def wait_until_recording(self):
        for replica, name in product(self.replicas, BANDITS):
            eventually(partial(is_recording, replica, name), 60)

    def kill_and_restart(self, replica):
        replica.process.kill()
        replica.process.wait()
        self.replicas[self.replicas.index(replica)] = self._start(replica.port)
        self.warm()

    def start_redis(self, *settings):
        return self._stack.enter_context(Server(self._folder, *settings))

    def _start(self, port):
        # The default timeout; and a backlog that a few seconds of this traffic can fill.
        settings = {"DRIFTARM_DECIDE_TIMEOUT_MS": "100", "DRIFTARM_MAX_BACKLOG": str(MAX_BACKLOG)}
        settings |= self._environment
        return self._stack.enter_context(serving(*self._options, port=port, **settings))


def send(replica, method, path, body=None):
    """As a caller must, it tries again after a 503. Any other failure is a fault."""
    [reply] = eventually(
        lambda: (each := replica.request(method, path, json=body)).status_code != 503 and [each], 60
    )
    is_gone = method == "DELETE" and reply.status_code == 404
    assert reply.is_success or is_gone, f"{method} {path} gave {reply.status_code}: {reply.text}"
    return reply


def is_recording(replica, bandit):
    body = {"bandit": bandit, "actions": AB, "deferred": True, "baseline": "a"}
    return send(replica, "POST", "/decide", body).json()["recorded"]


@contextmanager
def system(topology=None, **environment):
    with ExitStack() as stack:
        yield System(stack, topology, environment)
