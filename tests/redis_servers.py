"""Real Redis servers on loopback: one, a cluster, or a pair behind one address or under Sentinel."""

import signal
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import urlencode

import redis
import trustme

from chaos.proxy import Proxy
from tests.support import eventually, free_port, redis_program

PASSWORD = "open-sesame"
MASTER = "Main"


class Server:
    """With `certificates`, it takes only TLS and needs a password."""

    def __init__(self, folder, *settings, certificates=None, sentinel=False):
        self.port, self.query = free_port(), ""
        self.folder, self.prefix = folder / str(self.port), "redis://"
        lines = [f"port {self.port}", "bind 127.0.0.1", *settings]
        if not sentinel:
            lines += ["appendonly yes", "appendfsync always", 'save ""', "repl-diskless-sync-delay 0"]
        if certificates:
            authority, own = certificates
            self.prefix, self.query = f"rediss://:{PASSWORD}@", "?" + urlencode({"ssl_ca_certs": authority})
            lines += [
                "port 0",
                f"tls-port {self.port}",
                f"tls-ca-cert-file {authority}",
                "tls-auth-clients no",
            ]
            lines += [f"tls-cert-file {own}", f"tls-key-file {own}", "tls-cluster yes", "tls-replication yes"]
            lines += [f"requirepass {PASSWORD}", *[f"masterauth {PASSWORD}"] * (not sentinel)]
        self.folder.mkdir(parents=True)
        (self.folder / "server.conf").write_text("\n".join(lines) + "\n")
        self._command = [redis_program(), self.folder / "server.conf", *["--sentinel"] * sentinel]
        self.url = f"{self.prefix}127.0.0.1:{self.port}{self.query}"

    def start(self):
        self.process = subprocess.Popen(self._command, cwd=self.folder, stdout=subprocess.DEVNULL)
        eventually(self._answers, 60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def call(self, *command):
        with redis.from_url(self.url, protocol=2) as client:
            return client.execute_command(*command)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _answers(self):
        assert self.process.poll() is None, "the server did not start"
        with suppress(redis.ConnectionError):
            return self.call("PING")


def certificates_in(folder):
    authority, paths = trustme.CA(), (folder / "authority.pem", folder / "server.pem")
    authority.cert_pem.write_to_path(paths[0])
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(paths[1])
    return paths


@contextmanager
def cluster(folder, certificates=None, *settings):
    with ExitStack() as stack:
        nodes, buses = [], []
        for first, last in [(0, 5460), (5461, 10922), (10923, 16383)]:
            buses.append(free_port())
            own = "cluster-enabled yes", f"cluster-port {buses[-1]}"
            nodes.append(stack.enter_context(Server(folder, *own, *settings, certificates=certificates)))
            nodes[-1].call("CLUSTER", "ADDSLOTSRANGE", first, last)
            nodes[-1].call("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, buses[0])
        eventually(lambda: all(b"cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes), 30)
        yield nodes


def kill_ahead_of_replica(primary, replica, seconds):
    """For its last so many seconds, nothing that the primary writes reaches its replica."""
    replica.process.send_signal(signal.SIGSTOP)
    try:
        primary.call("CLIENT", "KILL", "TYPE", "replica")
        time.sleep(seconds)
        primary.kill()
    finally:
        replica.process.send_signal(signal.SIGCONT)


def wait_for_replica(primary):
    eventually(lambda: primary.call("INFO").get("slave0", {}).get("state") == "online", 60)


class ReplicatedCluster:
    """Three primaries, each with a replica."""

    def __init__(self, stack, folder):
        settings = (
            "cluster-node-timeout 1500",
            "cluster-require-full-coverage no",
            "cluster-allow-replica-migration no",
        )
        self.primaries, self.replicas = stack.enter_context(cluster(folder, None, *settings)), []
        for primary in self.primaries:
            own = "cluster-enabled yes", f"cluster-port {(bus := free_port())}"
            self.replicas.append(replica := stack.enter_context(Server(folder, *own, *settings)))
            primary.call("CLUSTER", "MEET", "127.0.0.1", replica.port, bus)
            name = primary.call("CLUSTER", "MYID")
            eventually(lambda replica=replica, name=name: name in replica.call("CLUSTER", "NODES"), 30)
            replica.call("CLUSTER", "REPLICATE", name)
        self._wait_until_whole()
        self.options = "--redis-url", self.primaries[0].url, "--redis-cluster"

    def call(self, *command):
        with redis.RedisCluster.from_url(self.primaries[0].url, protocol=2) as client:
            return client.execute_command(*command)

    def fail_over(self, shard, lag_seconds, meanwhile):
        """Kill a primary, and bring it back as a replica once `meanwhile` has returned."""
        old, new = self.primaries[shard], self.replicas[shard]
        kill_ahead_of_replica(old, new, lag_seconds)
        self.primaries[shard], self.replicas[shard] = new, old
        eventually(lambda: new.call("INFO")["role"] == "master", 60)
        meanwhile()
        old.start()
        self._wait_until_whole()

    def move_slot(self, key, draw):
        """To another primary, key by key, as `redis-cli --cluster reshard` does. `draw` picks which."""
        slot = self.primaries[0].call("CLUSTER", "KEYSLOT", key)
        with redis.RedisCluster.from_url(self.primaries[0].url, protocol=2) as client:
            port = client.get_node_from_key(key).port
        [source], others = (
            [each for each in self.primaries if (each.port == port) == own] for own in (True, False)
        )
        target = others.pop(int(draw * len(others)))
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", name := target.call("CLUSTER", "MYID"))
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 3):
            source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 5_000, "KEYS", *keys)
        for node in (target, source, *others):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", name)

    def _wait_until_whole(self):
        def is_whole(node):
            flags = [line.split()[2] for line in node.call("CLUSTER", "NODES").splitlines()]
            return sorted(each.removeprefix(b"myself,") for each in flags) == [b"master"] * 3 + [b"slave"] * 3

        for primary in self.primaries:
            wait_for_replica(primary)
        eventually(lambda: all(map(is_whole, self.primaries + self.replicas)), 60)


class BehindOneAddress:
    """A primary and its replica behind one address, as a managed service has them."""

    def __init__(self, stack, folder):
        self.primary = stack.enter_context(Server(folder))
        self.replica = stack.enter_context(Server(folder, f"replicaof 127.0.0.1 {self.primary.port}"))
        self.proxy = stack.enter_context(closing(Proxy(self.primary.port)))
        self.options = "--redis-url", self.proxy.url

    def fail_over(self):
        """Swap their roles with no write lost. The old primary keeps its connections, and says READONLY."""
        wait_for_replica(self.primary)
        self.primary.call("FAILOVER")
        eventually(lambda: self.primary.call("INFO")["master_failover_state"] == "no-failover", 30)
        self.primary, self.replica = self.replica, self.primary
        self.proxy.target_port = self.primary.port


class Watched:
    """A master and its replica, and the Sentinel that watches them."""

    def __init__(self, stack, folder, certificates=None):
        def start(*settings, **more):
            return stack.enter_context(Server(folder, *settings, certificates=certificates, **more))

        self.master = start()
        self.replica = start(f"replicaof 127.0.0.1 {self.master.port}")
        self._wait_for_replica()
        settings = [
            f"sentinel monitor {MASTER} 127.0.0.1 {self.master.port} 1",
            # Sentinel pings once a second, so with a limit that short it can depose a healthy new master.
            f"sentinel down-after-milliseconds {MASTER} 3000",
            f"sentinel failover-timeout {MASTER} 2000",
            *[f"sentinel auth-pass {MASTER} {PASSWORD}"] * bool(certificates),
        ]
        self.sentinel = start(*settings, sentinel=True)
        url = f"{self.master.prefix}{MASTER}{self.master.query}"
        self.options = "--redis-url", url, "--sentinel", self.sentinel.url

    def call(self, *command):
        return self.master.call(*command)

    def fail_over(self, lag_seconds=0.0, meanwhile=lambda: None):
        """Kill the master, wait for the replica to take over, and bring the old master back as a replica."""
        eventually(
            lambda: any(b"ok" in each for each in self.sentinel.call("SENTINEL", "REPLICAS", MASTER)), 30
        )
        kill_ahead_of_replica(self.master, self.replica, lag_seconds)
        self.master, self.replica = self.replica, self.master
        address = [b"127.0.0.1", b"%d" % self.master.port]
        eventually(lambda: self.sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER) == address, 60)
        meanwhile()
        with (self.replica.folder / "server.conf").open("a") as settings:
            settings.write(f"replicaof 127.0.0.1 {self.master.port}\n")
        self.replica.start()
        self._wait_for_replica()

    def _wait_for_replica(self):
        wait_for_replica(self.master)
