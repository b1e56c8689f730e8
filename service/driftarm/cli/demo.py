"""`driftarm demo`."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from heapq import heappop, heappush
from itertools import count, islice, tee
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from driftarm.cli.demo_scenes import SCENES
from driftarm.cli.options import Key, console
from driftarm.cli.simulated_rollout import MaxLoss, Shares, print_lifts
from driftarm.offline.simulation import Ramp
from driftarm.runtime.errors import CommandError
from driftarm_policies.api.lift import Lift
from driftarm_policies.simulation.visits import visits
from driftarm_policies.simulation.worlds import Round

if TYPE_CHECKING:
    from driftarm.cli.remote import Remote

TICK_SECONDS = 0.1
DECISIONS_PER_TICK = 25  # for each bandit; each slot of a page is one
USUAL_SHARES = (0.25, 0.5)
SEEN_BELOW = 0.8  # the chance that a slot is seen, over that of the slot above it
REPORT_SECONDS = 10
CLICK_SECONDS, SIGNUP_SECONDS = 0.5, 1.5  # their mean delays
SIGNUPS_PER_CLICK = 0.2
REWARDS_A_CALL = 1_000
SALE_SECONDS = 120  # short, so that a budget can be watched from its start to its end


class Outbox:
    """The rewards that are yet to be sent."""

    def __init__(self) -> None:
        self._waiting, self._numbers = list[tuple[float, int, dict[str, Any]]](), count()

    def add(self, reward: dict[str, Any], delay: float = 0) -> None:
        heappush(self._waiting, (time.monotonic() + delay, next(self._numbers), reward))

    def send_due(self, remote: "Remote") -> None:
        due: list[dict[str, Any]] = []
        while self._waiting and self._waiting[0][0] <= time.monotonic() and len(due) < REWARDS_A_CALL:
            due.append(heappop(self._waiting)[-1])
        if due:
            remote.call("POST", "/reward/batch", {"requests": due})


def demo(
    url: Annotated[str | None, Option(help="A running service. Default: start a temporary one.")] = None,
    port: Annotated[int, Option(min=1, max=65535, help="For the temporary service.")] = 8000,
    seconds: Annotated[float | None, Option(min=0, help="Default: until Ctrl-C.")] = None,
    share: Shares = None,
    max_loss: MaxLoss = None,
    stage_seconds: Annotated[float, Option(min=0.1, help="How long each --share of a ramp lasts.")] = 15,
    key: Key = None,
) -> None:
    """Drive drifting traffic through a service, beside an old rule, to watch on its dashboard."""
    from driftarm.cli.remote import Remote

    ramp = Ramp(share or (USUAL_SHARES if max_loss is None else ()), max_loss)
    with (
        nullcontext(url) if url else _temporary_service(port) as address,
        closing(Remote(address, key)) as remote,
    ):
        _configure(remote, ramp, 0)
        _open_budgets(remote)
        console().print(f"Watch {address.rstrip('/')}/dashboard. Ctrl-C stops the demo.", soft_wrap=True)
        with suppress(KeyboardInterrupt):
            _drive(remote, ramp, float("inf") if seconds is None else seconds, stage_seconds)


def _configure(remote: "Remote", ramp: Ramp, stage: int) -> None:
    for name, scene in SCENES.items():
        remote.call(
            "PUT", f"/bandits/{name}", ramp.at(stage, scene.config) if scene.has_baseline else scene.config
        )


def _open_budgets(remote: "Remote") -> None:
    """The sale's budget is deleted first, since one that is put again keeps what it has spent."""
    path, ends = "/bandits/demo-budgets/budgets", datetime.now(UTC) + timedelta(seconds=SALE_SECONDS)
    with suppress(CommandError):  # there is none the first time
        remote.call("DELETE", f"{path}/flash-sale")
    budgets = [
        {"id": "shoes-hourly", "amount": 5_000, "period": "hour"},
        {"id": "flash-sale", "amount": 150, "ends": ends.isoformat(), "charge": "decision"},
        {"id": "free-samples", "amount": 3_000},
    ]
    remote.call("PUT", path, {"budgets": budgets})


def _drive(remote: "Remote", ramp: Ramp, seconds: float, stage_seconds: float) -> None:
    rng, streams = np.random.default_rng(), {name: _traffic(name) for name in SCENES}
    began, stage, report_at, outbox = time.monotonic(), 0, float(REPORT_SECONDS), Outbox()
    sale_at = float(SALE_SECONDS)
    while (elapsed := time.monotonic() - began) < seconds:
        if elapsed >= sale_at:
            _open_budgets(remote)
            sale_at = elapsed + SALE_SECONDS
        if (due := min(int(elapsed / stage_seconds), len(ramp.shares) - 1)) > stage:
            _configure(remote, ramp, stage := due)
        for name, stream in streams.items():
            rounds = DECISIONS_PER_TICK // (len(SCENES[name].slots) or 1)
            _play(remote, name, list(islice(stream, rounds)), rng, outbox)
            outbox.send_due(remote)
        # Ctrl-C stops a temporary service too, so the lift cannot wait for the end.
        if elapsed > report_at:
            _report(remote)
            report_at = elapsed + REPORT_SECONDS
        time.sleep(max(began + elapsed + TICK_SECONDS - time.monotonic(), 0))
    _report(remote)


def _traffic(name: str) -> Iterator[tuple[Round, dict[str, Any]]]:
    """A scene's rounds, each with its request."""
    rounds, copy = tee(SCENES[name].world.rounds(0))
    for round_, visit in zip(rounds, visits(copy, 0), strict=True):
        request = {"bandit": name, "context": round_.context, "actions": round_.actions}
        if SCENES[name].has_baseline:
            request |= visit
        if slots := SCENES[name].slots:
            # The old rule puts its favourite first, and the rest in the order of the catalogue.
            ranked = dict.fromkeys([visit["baseline"], *(action["id"] for action in round_.actions)])
            request |= {"slots": [{"id": slot} for slot in slots], "baseline": list(ranked)[: len(slots)]}
        yield round_, request


def _play(
    remote: "Remote",
    name: str,
    traffic: list[tuple[Round, dict[str, Any]]],
    rng: np.random.Generator,
    outbox: Outbox,
) -> None:
    scene, requests = SCENES[name], [request for _, request in traffic]
    results = remote.read(dict[str, Any], "POST", "/decide/batch", {"requests": requests})["results"]
    for (round_, request), result in zip(traffic, results, strict=True):
        if "error" in result:
            raise CommandError(result["error"]["message"])
        ids = [action["id"] for action in round_.actions]
        for place, shown in enumerate(result.get("slots", [result])):
            reward = float(round_.rewards[ids.index(shown["action"])]) * (rng.random() < SEEN_BELOW**place)
            if "events" in scene.config["rewards"]:
                if reward:
                    _click(request, result, rng, outbox)
            elif rng.random() < scene.reported:
                slot = {"slot": shown["id"]} if scene.slots else {}
                outbox.add({"bandit": name, "id": result["id"], "reward": reward, **slot})


def _click(
    request: dict[str, Any], decision: dict[str, Any], rng: np.random.Generator, outbox: Outbox
) -> None:
    """Some clicks lead to a sign-up, whose page knows the visitor and the ad, and no decision's id."""
    success, delay = {"bandit": request["bandit"], "reward": 1}, rng.exponential(CLICK_SECONDS)
    outbox.add(success | {"event": "click", "id": decision["id"]}, delay)
    if rng.random() < SIGNUPS_PER_CLICK:
        signup = {"event": "signup", "unit": request["unit"], "action": decision["action"]}
        outbox.add(success | signup, delay + rng.exponential(SIGNUP_SECONDS))


def _report(remote: "Remote") -> None:
    names = [name for name, scene in SCENES.items() if scene.has_baseline]
    print_lifts(["Bandit"], [([name], remote.read(Lift, "GET", f"/bandits/{name}/lift")) for name in names])


@contextmanager
def _temporary_service(port: int) -> Iterator[str]:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise CommandError(
            f"Port {port} is in use. Pass another --port, or --url if that is driftarm."
        ) from None
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "driftarm", "serve", "--port", str(port), "--data-dir", folder]
        # Variables meant for a real service, such as its Redis, must not reach this one.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("DRIFTARM_") or name == "DRIFTARM_REDIS_SERVER"
        }
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with subprocess.Popen(command, env=environment) as service:
            try:
                while not _listens(port):
                    if service.poll() is not None:
                        raise CommandError("The service did not start.")
                    time.sleep(0.1)
                yield f"http://127.0.0.1:{port}"
            finally:
                service.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
