"""Start-up compiles every loop, since one that compiled on a request would hold a worker for seconds."""

import subprocess
import sys

from tests.support import ROOT

# In a process of its own, since other tests have compiled loops in this one.
PROGRAM = """
from itertools import islice
from numba.core.dispatcher import Dispatcher
from benchmarks.production.worlds import WORLDS as PRODUCTION
from driftarm_policies import Bandit
from driftarm_policies.local.warm_up import warm_up
from driftarm_policies.simulation.play import play
from driftarm_policies.simulation.worlds import WORLDS

warm_up()
missed, compile = set(), Dispatcher.compile

def noting(self, signature):
    missed.add(f"{self.py_func.__module__}.{self.py_func.__name__}")
    return compile(self, signature)

Dispatcher.compile = noting
worlds = [WORLDS[name] for name in ("still", "prices")]
worlds += [PRODUCTION[name] for name in ("vacancies", "donations", "regions", "publishers")]
ticks = {"kind": "interval", "low": 1, "high": 2, "step": 0.25}
ball = {"kind": "ball", "center": [0, 0], "radius": 1}
for kind in ("adaptive", "linucb", "suplinucb", "squarecb", "corral"):
    for world in worlds:
        sum(play(Bandit({"policy": {"kind": kind}}, seed=0), islice(world.rounds(0), 140)))
    for action_set in [ticks, ball] if kind in ("squarecb", "corral") else [ticks]:
        bandit = Bandit({"policy": {"kind": kind}}, seed=0)
        for t in range(40):
            bandit.reward(bandit.decide(action_set=action_set).id, t % 3)
print(*sorted(missed))
"""


def test_no_loop_is_left_to_compile():
    result = subprocess.run([sys.executable, "-c", PROGRAM], cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (0, ""), result.stderr
