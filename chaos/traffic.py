"""Clients that behave as the docs ask, and keep the history of what they were told."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import httpx

from chaos import ads, sticky
from chaos.system import BANDITS, EVENTS
from tests.support import AB

CLIENTS = 4
GIVE_UP_SECONDS = 60


@dataclass
class Story:
    """What one client knows of one decision, or of one of its slots."""

    bandit: str
    asked_at: float
    answered_at: float
    recorded: bool
    group: str | None
    accepted: list[int] = field(default_factory=list)
    uncertain: list[int] = field(default_factory=list)  # a try got no answer, and by the next the id was gone


@dataclass
class History:
    bandits: tuple[str, ...]
    stories: dict[tuple[str, str | None], Story] = field(default_factory=dict)  # by id and slot
    decide_answers: Counter[bool | str] = field(default_factory=Counter)  # True, or an error's code
    units: dict[str, str] = field(default_factory=dict)  # by id, of every decision that the shop asked for
    ads: list[tuple[float, int, str]] = field(default_factory=list)  # when asked, the unit, and the action
    resets: dict[str, tuple[float, float]] = field(default_factory=dict)  # when the last began and ended
    sticky: list = field(default_factory=list)  # of answers
    # Spans of time: when Redis failed or was slow, and when it may have lost decisions.
    unhealthy: list[tuple[float, float]] = field(default_factory=list)
    losses: list[tuple[float, float]] = field(default_factory=list)


@contextmanager
def traffic(urls, seed, bandits=tuple(BANDITS)):
    history, stop = History(bandits), threading.Event()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(_client, urls, f"{seed}-{i}", history, stop) for i in range(CLIENTS)]
        try:
            yield history
        finally:
            stop.set()
        for client in clients:
            client.result()


def _client(urls, name, history, stop):
    rng, owed = random.Random(name), []
    with httpx.Client(timeout=1) as http:

        def post(route, body):
            try:
                return http.post(rng.choice(urls) + route, json=body)
            except httpx.TransportError:
                return None

        for number in range(10**6):
            if stop.wait(0.005):
                break
            decision_id, bandit, asked_at = f"{name}-{number}", rng.choice(history.bandits), time.monotonic()
            body = {"bandit": bandit, "id": decision_id, "actions": AB, "context": {"x": rng.random()}}
            if "rollout" in BANDITS[bandit]:
                body |= {"baseline": "a", "unit": rng.randrange(500), "sticky": rng.randrange(500)}
            if bandit == "pages":
                body["slots"] = 2
            if bandit == "shop":
                body["unit"] = history.units[decision_id] = f"{name}-{rng.randrange(3)}"
            if bandit == "ads":
                body |= ads.question(rng)
            if bandit == "sticky":
                body |= sticky.question(rng)
            if reply := post("/decide", body):
                history.decide_answers[reply.is_success or reply.json()["error"]["code"]] += 1
            decision = reply.json() if reply and reply.is_success else None
            if decision and bandit == "ads":
                history.ads.append((asked_at, body["unit"], decision["action"]))
            if decision and bandit == "sticky":
                told = decision["action"], decision["recorded"]
                history.sticky.append(sticky.Answer(asked_at, time.monotonic(), body["sticky"], *told))
            # An unrecorded ad was drawn a second time, so a reward for it would be refused.
            if decision and (decision["recorded"] or bandit != "ads"):
                for slot in [each["id"] for each in decision.get("slots", ())] or [None]:
                    story = Story(
                        bandit, asked_at, time.monotonic(), decision["recorded"], decision.get("group")
                    )
                    history.stories[decision_id, slot] = story
                    sums = BANDITS[bandit].get("rewards", {}).get("aggregation")
                    owed += [(body, slot)] * rng.choice([0, 1, 2] if sums else [0, 1, 1])
            # Late, and out of order.
            while len(owed) > 5:
                _reward(post, history, *owed.pop(rng.randrange(len(owed))), rng)


def _reward(post, history, asked, slot, rng):
    """Send it until the answer is definite, and sometimes once more."""
    value, in_doubt, give_up_at = rng.randrange(1, 10**9), False, time.monotonic() + GIVE_UP_SECONDS
    story = history.stories[asked["id"], slot]
    body = {"bandit": asked["bandit"], "reward": value, "reward_id": str(value)}
    if story.bandit == "shop":
        body |= {"unit": asked["unit"], "event": rng.choice(list(EVENTS))}
        value *= EVENTS[body["event"]]["worth"]
    else:
        body |= {"id": asked["id"], "slot": slot}
    while (reply := post("/reward", body)) is None or reply.status_code >= 500:
        assert time.monotonic() < give_up_at, "the service did not recover"
        in_doubt = True
        time.sleep(0.05)
    if reply.is_success:
        if named := reply.json().get("id"):  # which may be a decision whose own reply was lost
            assert history.units[named] == asked["unit"], "a reward went to another unit's decision"
            story = history.stories.setdefault((named, None), replace(story, accepted=[], uncertain=[]))
        story.accepted.append(value)
        if rng.random() < 0.2:
            post("/reward", body)
    else:
        assert reply.status_code == 404, reply.text
        if in_doubt and reply.json()["error"]["code"] != "window_closed":
            story.uncertain.append(value)
