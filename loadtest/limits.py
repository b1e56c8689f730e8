"""What a request just under each limit costs each policy, to decide and to learn. It fails on a miss.

Each case runs in a process of its own, under a cap on memory, and is timed in CPU seconds. It needs Linux.

    python -m loadtest.limits [part of a policy's or request's name ...]
"""

import ctypes
import multiprocessing
import re
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from driftarm.startup import tune_garbage_collector
from driftarm_policies.api.messages import DecideRequest, from_json
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine import choosing, learning
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.join.lesson import Lesson
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.local.warm_up import warm_up
from driftarm_policies.offers.fingerprints import fingerprint
from driftarm_policies.offers.reading import read_offer
from driftarm_policies.storage.codec import encoder
from driftarm_policies.storage.records import load_lesson
from loadtest.large_requests import EXPERTS, MAX_BODY_BYTES, Fields, large_requests

MAX_SECONDS, MAX_MEGABYTES = 0.5, 100
CAP_MEGABYTES = 500  # of address space, beyond what the process starts with
ROUNDS = 4
MORE_REWARDS = 32  # before the last round, so that tables grow and embeddings get their components

POLICIES: dict[str, Fields] = {
    "adaptive": {"kind": "adaptive"},
    "linucb": {"kind": "linucb"},
    "linucb, window": {"kind": "linucb", "window": 100},
    "suplinucb": {"kind": "suplinucb"},
    "squarecb": {"kind": "squarecb"},
    "corral": {"kind": "corral"},
    "exp4": {"kind": "exp4", "experts": EXPERTS},
    "elimination": {"kind": "elimination", "experts": EXPERTS},
}

Result = TypeVar("Result")


class Cost(msgspec.Struct):
    """The most that any one call has taken."""

    seconds: float = 0.0
    megabytes: float = 0.0

    def measure(self, work: Callable[..., Result], *arguments: Any) -> Result:
        ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be used again unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        resident, start = _megabytes("VmRSS"), time.process_time()
        result = work(*arguments)
        self.seconds = max(self.seconds, time.process_time() - start)
        self.megabytes = max(self.megabytes, _megabytes("VmHWM") - resident)
        return result

    @property
    def is_too_high(self) -> bool:
        return self.seconds > MAX_SECONDS or self.megabytes > MAX_MEGABYTES

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def costs(policy: Fields, body: bytes) -> tuple[Cost, Cost, int]:
    """Of deciding, from the body to the ticket, and of learning from that; and the largest ticket's bytes."""
    cap = int((_megabytes("VmSize") + CAP_MEGABYTES) * 1e6)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    config, rng = BanditConfig.parse({"policy": policy}), np.random.default_rng(0)
    snapshot, to_decide, to_learn, largest = first_snapshot(config.policy, 0), Cost(), Cost(), 0

    def decide() -> bytes:
        request = from_json(body, DecideRequest)
        offer = read_offer(request)
        fingerprint(request, offer)
        return _stored(choosing.choose(config, snapshot, offer, rng)[1])

    def learn(ticket: bytes, reward: float) -> None:
        learning.learn(
            config.policy,
            snapshot,
            [learning.Teaching(load_lesson(ticket).ticket, reward)],
            learning.Progress(),
        )

    for number in range(ROUNDS):
        ticket = to_decide.measure(decide)
        to_learn.measure(learn, ticket, float(number % 3))  # three values, so that all of the model is used
        largest = max(largest, len(ticket))
        if number == ROUNDS - 2:
            for reward, other in enumerate(_with_other_choices(ticket, body, rng)):
                to_learn.measure(learn, other, float(reward % 3))
    return to_decide, to_learn, largest


def _stored(ticket: Ticket) -> bytes:
    return encoder.encode(Lesson(ticket, 0))


def _with_other_choices(stored: bytes, body: bytes, rng: np.random.Generator) -> Iterator[bytes]:
    """Tickets of actions drawn uniformly, which are much quicker to make than decisions."""
    offer, ticket = read_offer(from_json(body, DecideRequest)), load_lesson(stored).ticket
    for index in rng.integers(len(offer.actions), size=MORE_REWARDS).tolist():
        choice = offer.description.choose(index, rng)
        yield _stored(msgspec.structs.replace(ticket, choice=choice, sampled_offer=None))


def cases() -> Iterator[tuple[str, Fields, bytes]]:
    """Each request, for each policy that takes its form."""
    for name, fields in large_requests().items():
        for label, policy in POLICIES.items():
            shape, sent = fields.get("action_set"), fields
            if "experts" in policy:
                if shape:
                    continue
                sent = {"advice": dict.fromkeys(EXPERTS, fields["actions"][0]["id"])} | fields
            elif "advice" in fields or (
                shape and "step" not in shape and label not in ("squarecb", "corral")
            ):
                continue
            body = msgspec.json.encode(sent)
            assert len(body) <= MAX_BODY_BYTES, f"{name} takes {len(body)} bytes"
            yield f"{name} | {label}", policy, body


def _megabytes(what: str) -> float:
    [kibibytes] = re.findall(rf"{what}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def main(patterns: list[str]) -> int:
    warm_up()
    chosen = [case for case in cases() if all(re.search(pattern, case[0]) for pattern in patterns)]
    tune_garbage_collector()
    print("| Request | Policy | To decide | To learn | Ticket | |\n|---|---|---|---|---|---|")
    misses = 0
    for name, policy, body in chosen:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            try:
                to_decide, to_learn, size = process.submit(costs, policy, body).result()
                missed = to_decide.is_too_high or to_learn.is_too_high
                figures = f"{to_decide} | {to_learn} | {size / 1e6:.2f} MB"
            except (MemoryError, ValueError) as error:
                missed, figures = True, f"{error!r} | |"
        misses += missed
        print(f"| {name} | {figures} | {'MISS' * missed} |", flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
