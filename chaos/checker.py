"""Checks the clients' history against the final state.

The log says which rewards went to the learner. The stats, and the snapshot's own count, say that each of
those was learned once.
"""

import time
from collections import ChainMap, Counter
from dataclasses import dataclass, field
from itertools import combinations

from chaos import ads, sticky
from chaos.system import BANDITS, SKIPPING, WINDOW_SECONDS
from driftarm.join.records import HEAD, Seen
from driftarm.redis.keys import key
from tests.support import eventually


@dataclass
class Verdict:
    accepted: int = 0
    written_off: int = 0  # silent decisions that were learned while their windows were open
    ads: int = 0  # decisions that drew on a budget or a cap
    repeats: int = 0  # of sticky keys, that had to get the same action
    forgotten: int = 0  # recorded decisions, with no accepted reward, that a failover lost
    lost: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)  # learned twice, or otherwise impossible

    def add(self, other):
        self.accepted += other.accepted
        self.written_off += other.written_off
        self.ads += other.ads
        self.repeats += other.repeats
        self.forgotten += other.forgotten
        self.lost += other.lost
        self.wrong += other.wrong


def check(under_test, history):
    time.sleep(WINDOW_SECONDS)
    service, verdict = under_test.replicas[0], Verdict()
    excused = {True, "unknown_bandit", *["unknown_budget"] * ("ads" in history.resets)}
    if errors := {code: n for code, n in history.decide_answers.items() if code not in excused}:
        verdict.wrong.append(f"/decide was refused: {errors}")
    for first, repeat in sticky.repeats(history):
        verdict.repeats += 1
        if first.action != repeat.action:
            verdict.wrong.append(f"a sticky key changed its action, from {first} to {repeat}")
    _check_shop(service, under_test, history, verdict)
    for bandit in (each for each in history.bandits if each != "shop"):
        stats, log = service.settled(bandit, 60), service.joined_log(bandit)
        log = [entry | {"id": (entry["id"], entry.get("slot"))} for entry in log]
        totals = len(log), sum(entry["reward"] for entry in log)
        if (stats["learned"], stats["reward_sum"]) != totals or stats["set_aside"]:
            verdict.wrong.append(f"{bandit} had {totals} to learn, and its stats are {stats}")
        if "rollout" in BANDITS[bandit]:  # a rollback takes the snapshot's own count back
            _check_groups(service.get(f"/bandits/{bandit}/lift").json(), history, log, verdict)
        elif (
            BANDITS[bandit]["rewards"] == SKIPPING
            and (version := _version(service, bandit, stats["learned"])) != stats["learned"]
        ):
            verdict.wrong.append(f"the snapshot of {bandit} has learned {version}, and its stats are {stats}")
        verdict.wrong += [
            f"{id} was learned {n} times" for id, n in Counter(e["id"] for e in log).items() if n > 1
        ]
        if bandit == "ads":
            since = history.resets.get(bandit, (0, 0))[1]
            given = [(unit, action) for asked_at, unit, action in history.ads if asked_at > since]
            verdict.wrong += ads.problems(service, given, log)
            verdict.ads += sum(action != "house" for _, action in given)
        _check_stories(bandit, history, {entry["id"]: entry["reward"] for entry in log}, verdict)
    return verdict


def _check_shop(service, under_test, history, verdict):
    """Its windows are open, so its records, and not the log, say what went to the learner.

    That is not every reward that was heard, since a lesser event waits for its decision's write-off.
    """

    def is_at_rest():
        before, stats = _taught(under_test), service.settled("shop", 60)
        return _taught(under_test) == before and (before, stats)

    taught, stats = eventually(is_at_rest, 60)
    found = {
        id: reply.json()
        for id in history.units
        if (reply := service.get(f"/bandits/shop/decisions/{id}")).is_success
    }
    rewards = {(id, None): each["reward"] for id, each in found.items() if each["reward"] is not None}
    events = {
        name: sum(each.get("events", {}).get(name, 0) for each in found.values()) for name in stats["events"]
    }
    if (
        (stats["reward_sum"], stats["learned"]) != (sum(taught.values()), len(taught))
        or any(reward != rewards.get((id, None), 0) for id, reward in taught.items())
        or stats["set_aside"]
        or events != {name: each["total"] for name, each in stats["events"].items()}
    ):
        verdict.wrong.append(f"shop had {sum(taught.values())} in {len(taught)} decisions, and has {stats}")
    verdict.written_off += sum((id, None) not in rewards for id in taught)
    _check_stories("shop", history, rewards, verdict)


def _taught(under_test):
    """By id, the reward that each of the shop's decisions has sent to the learner, if it has sent any."""
    numbers = range(under_test.partitions["shop"])
    records, outcomes, dictionaries = (
        ChainMap(*[under_test.redis.call("HGETALL", key("shop", name, number)) for number in numbers])
        for name in ("records", "outcomes", "dictionaries")
    )
    taught = {}
    for id in records.keys() & outcomes.keys():
        seen = Seen.read(records[id], outcomes[id], dictionaries[HEAD.unpack_from(records[id])[2]])
        if (reward := seen.reduced(seen.time).slots[0].reward) is not None:
            taught[id.decode()] = reward
    return taught


def _check_stories(bandit, history, learned, verdict):
    reset_began, reset_ended = history.resets.get(bandit, (0, 0))
    silence_counts = BANDITS[bandit].get("rewards", {}).get("window_seconds") == WINDOW_SECONDS
    for id, story in history.stories.items():
        if story.bandit != bandit:
            continue
        if story.recorded and story.answered_at < reset_began and id in learned:
            verdict.wrong.append(f"{id} outlived a reset")
        if story.asked_at < reset_ended:
            continue
        verdict.accepted += len(story.accepted)
        if id not in learned:
            is_missing = silence_counts and story.recorded
            is_near_loss = any(
                began < story.answered_at and story.asked_at < end for began, end in history.losses
            )
            if story.accepted or (is_missing and not is_near_loss):
                verdict.lost.append(f"{id}, after {story},")
            elif is_missing:
                verdict.forgotten += 1
        elif learned[id] - sum(story.accepted) in _sums(story.uncertain):
            continue
        elif learned[id] in _sums(story.accepted + story.uncertain):
            verdict.lost.append(id)
        else:
            verdict.wrong.append(f"{id} was learned as {learned[id]:.0f}, after {story}")


def _check_groups(lift, history, log, verdict):
    """An unrecorded decision may have been drawn again, so its client's group can differ from the log's."""
    told = {id: story.group for id, story in history.stories.items() if story.recorded}
    groups = Counter(told.get(entry["id"], entry["group"]) for entry in log)
    if groups != Counter({group: lift[group]["decisions"] for group in ("policy", "baseline")}):
        verdict.wrong.append(f"the clients had {groups}, and the lift is {lift}")


def _sums(values):
    return {sum(some) for count in range(len(values) + 1) for some in combinations(values, count)}


def _version(service, bandit, expected):
    try:
        eventually(lambda: service.decide(bandit, deferred=True)["version"] == expected, 2)
    except AssertionError:
        return service.decide(bandit, deferred=True)["version"]
    return expected
