"""Real servers for the tests, all on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from driftarm.bandits.cache import FRESH_SECONDS
from driftarm.cli import app
from driftarm.embedded.program import valkey_program
from driftarm.redis.keys import key
from driftarm.runtime.errors import CommandError
from driftarm_policies.api.errors import Refusal

ROOT = Path(__file__).parent.parent
DRIFTARM = [sys.executable, "-m", "driftarm"]
AB = [{"id": "a"}, {"id": "b"}]


def redis_program():
    """Valkey, unless TEST_REDIS_SERVER names another server to run the suite on."""
    return Path(os.environ.get("TEST_REDIS_SERVER") or valkey_program())


def program(name):
    """A program that `.ci/run` installs. Without it the test is skipped, except there."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("TEST_NEEDS_PROGRAMS") else pytest.skip)(f"{name} is not installed")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=15, pause=0.02):
    """The first true result of `check`."""
    give_up_at = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < give_up_at, "waited in vain"
        time.sleep(pause)
    return result


def hold_up_learning(store, bandit):
    """Take the lease, once no learner has it. One that had would still learn its next batch."""
    eventually(lambda: store.set(key(bandit, "lease"), "a learner that holds things up", nx=True))


def succeed(*arguments):
    """Run a command in this process, which is quicker than `run`."""
    return _invoke(arguments, lambda result: result.exit_code == 0)


def refused(*arguments):
    """The command's complaint."""
    return str(
        _invoke(arguments, lambda result: isinstance(result.exception, CommandError | Refusal)).exception
    )


def _invoke(arguments, is_expected):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert is_expected(result), (result.exception, result.output)
    return result


def run(*arguments, **options):
    return subprocess.run(
        [*DRIFTARM, *map(str, arguments)], capture_output=True, text=True, timeout=100, **options
    )


class Service(httpx.Client):
    def __init__(self, port, process=None, log=None):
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

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def teach(self, bandit, rounds):
        """Play these rounds of a world, in batches, and return the regret."""
        regret = 0.0
        for start in range(0, len(rounds), 50):
            played, rewards = rounds[start : start + 50], []
            requests = [
                {"bandit": bandit, "context": each.context, "actions": each.actions} for each in played
            ]
            results = self.post("/decide/batch", json={"requests": requests}).json()["results"]
            for each, decision in zip(played, results, strict=True):
                chosen = [action["id"] for action in each.actions].index(decision["action"])
                rewards.append({"bandit": bandit, "id": decision["id"], "reward": each.rewards[chosen]})
                regret += each.means.max() - each.means[chosen]
            self.post("/reward/batch", json={"requests": rewards}).raise_for_status()
            self.settled(bandit)
        return regret

    def joined_log(self, bandit):
        entries, page = [], {"next": None, "end": ""}
        while page["next"] != page["end"]:
            page = self.get(f"/bandits/{bandit}/log", params=page["next"] and {"after": page["next"]}).json()
            entries += page["decisions"]
        return entries

    def settled(self, bandit, seconds=15):
        """The stats once the learner has caught up, and no worker can still decide by an earlier snapshot."""
        stats = eventually(lambda: (stats := self.stats(bandit))["pending"] == 0 and stats, seconds)
        time.sleep(FRESH_SECONDS)
        return stats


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
