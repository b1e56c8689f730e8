import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driftarm.embedded.server import embedded_server
from driftarm.redis.keys import key
from driftarm_policies.simulation.worlds import WORLDS
from tests.support import eventually, hold_up_learning, redis_program, refused, serving, succeed

ROUNDS = list(WORLDS["treatments"].rounds(0, 1_500))


def probe(service, name):
    decision = service.decide(name, ROUNDS[0].actions, context=ROUNDS[0].context, deferred=True)
    return decision["version"], *decision["probabilities"]


def test_a_backup_moves_a_bandit_to_another_redis(service, store, new_bandit, tmp_path):
    name = new_bandit({"min_probability": 0.05, "rewards": {"default_reward": None}})
    service.teach(name, ROUNDS[:200])
    open_decisions = [service.decide(name) for _ in range(500)]
    hold_up_learning(store, name)
    for decision in open_decisions[250:]:
        service.reward(name, decision["id"], 1)
    succeed("backup", tmp_path, "--bandit", name, "--url", service.url)
    store.delete(key(name, "lease"))

    other = Path(shutil.which("redis-server") or redis_program())
    with embedded_server(other, tmp_path / "redis") as url, serving("--redis-url", url) as moved:
        succeed("restore", tmp_path, "--url", moved.url)
        found, expected = ({**each.settled(name), "events": None} for each in (moved, service))
        # Each learner cuts the backlog into batches by its own clock, and samples its regret from those.
        assert found.pop("estimated_regret") == pytest.approx(expected.pop("estimated_regret"), rel=0.3)
        assert found == pytest.approx(expected)
        eventually(lambda: probe(moved, name) == pytest.approx(probe(service, name), abs=0.02))
        assert moved.decide(name, id=open_decisions[0]["id"]) == open_decisions[0]
        assert moved.reward(name, open_decisions[0]["id"], 1).json() == {"status": "accepted"}
        assert moved.reward(name, open_decisions[-1]["id"], 1).json() == {"status": "duplicate"}
        assert moved.settled(name)["learned"] == 451


def test_backups_under_load_are_each_of_one_instant(service, store, new_bandit):
    name, copy, backups = new_bandit(), new_bandit(), []
    with ThreadPoolExecutor(1) as pool:
        teaching = pool.submit(service.teach, name, ROUNDS)
        while not teaching.done():
            backups.append(service.get(f"/bandits/{name}/backup").content)
        teaching.result()
    for backup in backups[:: len(backups) // 5 + 1]:
        service.put(f"/bandits/{copy}/backup?replace=true", content=backup).raise_for_status()
        stats = service.settled(copy)
        assert stats["learned"] == stats["rewards"] and store.hlen(key(copy, "records")) == stats["decisions"]
        eventually(lambda stats=stats: probe(service, copy)[0] == stats["learned"])
    assert not list(store.scan_iter(f"driftarm:{{{name}[}}:]*staged*"))


def test_going_back_needs_replace(service, new_bandit, tmp_path):
    name = new_bandit()
    service.teach(name, ROUNDS[:50])
    succeed("backup", tmp_path, "--bandit", name, "--url", service.url)
    service.teach(name, ROUNDS[50:100])
    assert "--replace" in refused("restore", tmp_path, "--url", service.url)
    assert service.stats(name)["learned"] == 100
    succeed("restore", tmp_path, "--replace", "--url", service.url)
    assert service.stats(name)["learned"] == probe(service, name)[0] == 50


DAMAGE = {
    "cut": (lambda data: data[: len(data) // 2], "cut short"),
    "last byte gone": (lambda data: data[:-1], "cut short"),
    "one bit": (lambda data: data[:3000] + bytes([data[3000] ^ 1]) + data[3001:], "damaged"),
    "longer": (lambda data: data + b"\n", "damaged"),
    "newer": (lambda data: data.replace(b"backup 1", b"backup 2", 1), "format 2"),
    "empty": (lambda data: b"", "not a driftarm backup"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_refused_whole(service, store, new_bandit, tmp_path, damage):
    name, (spoil, cause) = new_bandit(), DAMAGE[damage]
    service.teach(name, ROUNDS[:10])
    (tmp_path / "file").write_bytes(data := spoil(service.get(f"/bandits/{name}/backup").content))
    service.decide(name)
    assert cause in refused("restore", tmp_path / "file", "--replace", "--url", service.url)
    reply = service.put(f"/bandits/{name}/backup?replace=true", content=data)
    assert reply.status_code == 422 and cause in reply.text
    assert service.stats(name)["decisions"] == 11 and not list(
        store.scan_iter(f"driftarm:{{{name}[}}:]*staged*")
    )


def test_rewards_that_are_not_yet_learned_count_as_use(service, store, new_bandit):
    name = new_bandit()
    backup = service.get(f"/bandits/{name}/backup").content
    hold_up_learning(store, name)
    logged = {"actions": [{"id": "a"}], "action": "a", "probability": 1, "reward": 1}
    service.post(f"/bandits/{name}/imports", json={"mark": "one", "decisions": [logged]}).raise_for_status()
    assert service.put(f"/bandits/{name}/backup", content=backup).status_code == 409
