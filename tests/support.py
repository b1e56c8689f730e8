"""Real servers for the tests, all on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from driftarm.embedded.program import valkey_program

ROOT = Path(__file__).parent.parent
DRIFTARM = [sys.executable, "-m", "driftarm"]
AB = [{"id": "a"}, {"id": "b"}]


def redis_program():
    """Valkey, unless TEST_REDIS_SERVER names another server to run the suite on."""
    return Path(os.environ.get("TEST_REDIS_SERVER") or valkey_program())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=15):
    """The first true result of `check`."""
    give_up_at = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < give_up_at, "waited in vain"
        time.sleep(0.02)
    return result


def run(*arguments, **options):
    return subprocess.run(
        [*DRIFTARM, *map(str, arguments)], capture_output=True, text=True, timeout=100, **options
    )


class Service(httpx.Client):
    def __init__(self, port, process, log):
        super().__init__(base_url=f"http://127.0.0.1:{port}", timeout=30)
        self.url, self.port, self.process, self._log = f"http://127.0.0.1:{port}", port, process, log

    def log(self):
        return Path(self._log.name).read_text()

    def answers(self, path):
        assert self.process.poll() is None, self.log()
        with suppress(httpx.TransportError):
            return self.get(path).status_code == 200

    def decide(self, bandit, actions=AB, **fields):
        reply = self.post("/decide", json={"bandit": bandit, "actions": actions, **fields})
        return reply.raise_for_status().json()

    def reward(self, bandit, id, reward, **fields):
        return self.post("/reward", json={"bandit": bandit, "id": id, "reward": reward, **fields})

    def stats(self, bandit):
        return self.get(f"/bandits/{bandit}").raise_for_status().json()["stats"]

    def settled(self, bandit):
        """The stats once the learner has caught up."""
        return eventually(lambda: (stats := self.stats(bandit))["pending"] == 0 and stats)


def serving(*options, **settings):
    """A `driftarm serve` process. Its decide timeout is long, so that a busy machine changes no result."""
    return running([*DRIFTARM, "serve", *options], **{"DRIFTARM_DECIDE_TIMEOUT_MS": "10000"} | settings)


@contextmanager
def running(command, *, port=None, until="/readyz", **environment):
    port = port or free_port()
    with tempfile.NamedTemporaryFile() as log:
        words = [*map(str, command), "--port", str(port)]
        process = subprocess.Popen(words, env=os.environ | environment, stdout=log, stderr=log)
        try:
            with Service(port, process, log) as service:
                eventually(lambda: service.answers(until), 90)
                yield service
        finally:
            process.terminate()
            process.wait(30)
