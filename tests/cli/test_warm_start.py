import json

from benchmarks.coverage import logged_play
from driftarm_policies.simulation.worlds import WORLDS
from tests.support import refused, succeed

ROUNDS = list(WORLDS["treatments"].rounds(0))
LINES = [json.dumps(event) + "\n" for event in logged_play(ROUNDS[:2_300], seed=0)]


def test_it_teaches_once_however_often_it_is_run(service, new_bandit, tmp_path):
    warm, cold, path = new_bandit(), new_bandit(), tmp_path / "log.jsonl"
    for length in (1_234, 1_234, 2_300):
        path.write_text("".join(LINES[:length]))
        succeed("warm-start", path, "--bandit", warm, "--url", service.url)
        assert service.stats(warm)["learned"] == length
    assert service.teach(warm, ROUNDS[2_300:2_500]) < service.teach(cold, ROUNDS[2_300:2_500]) / 2


def test_a_log_with_a_bad_line_teaches_nothing(service, new_bandit, tmp_path):
    name, path = new_bandit({"rewards": {"range": [0, 1]}}), tmp_path / "log.jsonl"
    path.write_text("".join(LINES[:700]) + json.dumps(json.loads(LINES[0]) | {"reward": 2}))
    assert "line 701: `reward` must be within [0, 1]" in refused(
        "warm-start", path, "--bandit", name, "--url", service.url
    )
    assert service.settled(name)["learned"] == 0


def test_a_batch_sent_again_is_a_duplicate(service, new_bandit):
    name, batch = new_bandit(), {"mark": "one", "decisions": [json.loads(LINES[0])]}
    statuses = [service.post(f"/bandits/{name}/imports", json=batch).json()["status"] for _ in range(2)]
    assert statuses == ["accepted", "duplicate"] and service.settled(name)["learned"] == 1
