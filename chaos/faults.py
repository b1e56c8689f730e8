"""The faults. Each strikes while traffic flows, and returns once it has been mended."""

import signal
import time
from functools import cache, partial

from chaos import ads
from chaos.system import BANDITS, WINDOW_SECONDS, is_recording, send
from driftarm.join.corrections import WARY_SECONDS
from driftarm.learning.stream import LEASE_MS
from driftarm.redis.keys import key
from loadtest.large_requests import large_requests
from tests.redis_servers import ReplicatedCluster, wait_for_replica
from tests.support import eventually


def kill_worker(system, history, rng):
    system.kill_and_restart(rng.choice(system.replicas))


def kill_learner(system, history, rng):
    system.kill_and_restart(_learner_at_work(system))


def pause_learner(system, history, rng):
    process = _learner_at_work(system).process
    process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(LEASE_MS / 1000 + 0.7)
    finally:
        process.send_signal(signal.SIGCONT)


def keep_learners_away(system, history, rng):
    for bandit in BANDITS:
        system.redis.call("SET", key(bandit, "lease"), "nobody", "PX", round(2500 * WINDOW_SECONDS))
    time.sleep(2.5 * WINDOW_SECONDS)


def kill_redis(system, history, rng):
    system.redis.kill()
    time.sleep(rng.uniform(0, 0.5))
    system.redis.start()


def drop_replies(system, history, rng):
    for _ in range(5):
        system.proxy.dropping = True
        time.sleep(rng.uniform(0.01, 0.05))
        system.proxy.dropping = False
        time.sleep(0.1)


def delay_replies(system, history, rng):
    """A worker's reply may be held for longer than the watcher's, so all of this counts as unhealthy."""
    began = time.monotonic()
    system.proxy.delay_seconds = rng.choice([0.2, 2.2])  # past the timeout of /decide, or of any call
    time.sleep(0.6)
    system.proxy.delay_seconds, left = 0, system.proxy.delay_seconds
    time.sleep(left)
    history.unhealthy.append((began, time.monotonic() + 0.1))


def flush_scripts(system, history, rng):
    system.redis.call("SCRIPT", "FLUSH")


def fill_redis(system, history, rng):
    system.redis.call("CONFIG", "SET", "maxmemory", 1)
    time.sleep(rng.uniform(0.1, 0.5))
    system.redis.call("CONFIG", "SET", "maxmemory", 0)


def demote_primary(system, history, rng):
    """The address moves to a new primary, while the old one keeps its connections and says READONLY."""
    old, new = system.redis, system.start_redis(f"replicaof 127.0.0.1 {system.redis.port}")
    wait_for_replica(old)
    old.call("FAILOVER")
    eventually(lambda: new.call("INFO")["role"] == "master", 30)
    system.redis, system.proxy.target_port = new, new.port
    for replica in system.replicas:
        eventually(partial(is_recording, replica, "first"))
    new.call("CONFIG", "REWRITE")  # so that it is still the primary after `kill_redis`
    old.kill()
    kill_redis(system, history, rng)  # or else it would miss its replica for 15 s


def fill_backlog(system, history, rng):
    for bandit in BANDITS:
        system.redis.call("SET", key(bandit, "lease"), "nobody")
    eventually(lambda: not is_recording(system.replicas[0], "clicks"), 60)
    time.sleep(0.5)
    system.redis.call("DEL", *(key(bandit, "lease") for bandit in BANDITS))


def send_large_requests(system, history, rng):
    """Each is just under a limit, and goes to a bandit of its own, which must learn from it."""
    for name, fields in rng.sample(_large_requests(), 3):
        policy = {"kind": "squarecb"} if "action_set" in fields else {}
        _send_to_any(system, rng, "PUT", "/bandits/large?reset=true", {"policy": policy})
        replica, body = rng.choice(system.replicas), {"bandit": "large", "id": name, **fields}
        eventually(lambda r=replica, b=body: send(r, "POST", "/decide", b).json()["recorded"], 60)
        _send_to_any(system, rng, "POST", "/reward", {"bandit": "large", "id": name, "reward": 1})
        assert replica.settled("large", 60)["learned"] == 1, name


def empty_redis(system, history, rng):
    began = time.monotonic()
    system.redis.call("FLUSHALL")
    eventually(lambda: system.replicas[0].get("/bandits/default").is_success)
    for bandit in BANDITS:
        _send_to_any(system, rng, "PUT", f"/bandits/{bandit}", system.config(bandit))
        history.resets[bandit] = began, time.monotonic()
    ads.put_budgets(partial(_send_to_any, system, rng))
    history.resets["ads"] = began, time.monotonic()
    history.losses.append((began, time.monotonic()))
    system.warm()


def reconfigure(system, history, rng):
    bandit = rng.choice(list(BANDITS))
    _send_to_any(
        system, rng, "PUT", f"/bandits/{bandit}", system.config(bandit) | {"min_probability": rng.random()}
    )


def raise_partitions(system, history, rng):
    for bandit in rng.sample(list(BANDITS), 4):
        system.partitions[bandit] += rng.randint(1, 2)
        changes = {"partitions": system.partitions[bandit]}
        _send_to_any(system, rng, "PATCH", f"/bandits/{bandit}", changes)


def move_slots(system, history, rng):
    """Those of some homes and partitions. A slot's scripts are refused while its keys are on their way."""
    for bandit in rng.sample(list(BANDITS), 3):
        began, name = time.monotonic(), rng.choice(["meta", "partition", "partition"])
        system.redis.move_slot(key(bandit, name, rng.randrange(system.partitions[bandit])), rng.random())
        history.unhealthy.append((began, time.monotonic() + 0.5))


def ramp(system, history, rng):
    for share in (0, 0.5, 0.9, 1, 0.3):
        config = system.config("ramped") | {"rollout": {"share": share, "max_loss": rng.choice([None, 0.5])}}
        _send_to_any(system, rng, "PUT", "/bandits/ramped", config)
        time.sleep(0.15)


def roll_back(system, history, rng):
    for _ in range(3):
        taken = _send_to_any(system, rng, "POST", "/bandits/ramped/checkpoints").json()
        time.sleep(rng.uniform(0, 0.3))
        _send_to_any(system, rng, "POST", "/bandits/ramped/rollback", {"checkpoint": taken["id"]})


def reset(system, history, rng):
    began = time.monotonic()
    _send_to_any(system, rng, "PUT", "/bandits/volatile?reset=true", system.config("volatile"))
    history.resets["volatile"] = began, time.monotonic()


def delete(system, history, rng):
    began = time.monotonic()
    _send_to_any(system, rng, "DELETE", "/bandits/volatile")
    time.sleep(0.1)
    _send_to_any(system, rng, "PUT", "/bandits/volatile", system.config("volatile"))
    history.resets["volatile"] = began, time.monotonic()
    system.warm()


def fail_over(system, history, rng):
    """The primary dies with writes that its replica lacks. The service must go on before it is back."""
    time.sleep(WARY_SECONDS + 0.5)  # so that rewards are flowing freely again
    began, shard = time.monotonic(), [rng.randrange(3)] * isinstance(system.redis, ReplicatedCluster)

    def recover():
        system.wait_until_recording()
        history.losses.append((began - 0.1, time.monotonic()))

    system.redis.fail_over(*shard, rng.choice([0, 0.1, 0.3]), recover)


# On one server, these lose nothing. `empty_redis` loses all before it.
SLOW = [
    *(kill_worker, kill_learner, pause_learner, keep_learners_away, delay_replies),
    *(demote_primary, fill_backlog, send_large_requests),
]
QUICK = [
    *(kill_redis, drop_replies, flush_scripts, fill_redis),
    *(reconfigure, raise_partitions, reset, delete, ramp, roll_back),
]
# The faults of one round, on a Redis that has replicas.
ROUNDS = {
    "Sentinel": [*[fail_over] * 10, raise_partitions],
    "Cluster": [*[fail_over] * 10, *[raise_partitions] * 4, *[move_slots] * 6],
}


@cache
def _large_requests():
    return [(name, fields) for name, fields in large_requests().items() if "advice" not in fields]


def _learner_at_work(system):
    """Let a backlog build up, and return the replica that has just taken it on."""
    lease = key("first", "lease")
    system.redis.call("SET", lease, "nobody", "PX", 600)
    pids = {b"%d" % replica.process.pid: replica for replica in system.replicas}
    return eventually(lambda: pids.get((system.redis.call("GET", lease) or b"none").split()[0]), pause=0)


def _send_to_any(system, rng, method, path, body=None):
    return send(rng.choice(system.replicas), method, path, body)
