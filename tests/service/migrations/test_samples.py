"""What an earlier release stored still opens. Never regenerate these samples: add a folder for a new format.

Each policy's has learned 30 rewards, and holds one unlearned reward and one decision open for a century.
"""

import json

import pytest

from driftarm.backup.archive import Header, Reader, Section, Writer
from driftarm_policies import Bandit
from tests.support import ROOT, eventually

SAMPLES = sorted((ROOT / "tests/samples").glob("format-*/*.driftarm"))
LAUNCH = ROOT / "tests/samples/format-2/launch"  # a roll-out of pages, with a catalogue and a checkpoint


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_bandit_opens_whole(service, new_bandit, path):
    name, expected = new_bandit(), json.loads((path.parent / "expected.json").read_text())[path.stem]
    service.put(f"/bandits/{name}/backup", content=path.read_bytes()).raise_for_status()
    stats = service.settled(name)
    assert (stats["decisions"], stats["learned"], stats["reward_sum"]) == (32, 31, expected["reward_sum"])

    def decide():
        return service.post("/decide", json={"bandit": name, **expected["request"]}).json()

    eventually(lambda: decide()["version"] == 31)
    assert decide()["probabilities"] == pytest.approx(expected["probabilities"], abs=0.01)
    retry = service.post("/decide", json={"bandit": name, **expected["request"], "id": "pending"})
    assert (retry.status_code, retry.json()["version"]) == (200, 30)
    assert service.reward(name, "pending", 1).json() == {"status": "accepted"}
    assert service.settled(name)["learned"] == 32


def test_a_stored_rollout_opens_whole(service, new_bandit):
    name, expected = new_bandit(), json.loads((LAUNCH / "expected.json").read_text())
    service.put(f"/bandits/{name}/backup", content=(LAUNCH / "backup").read_bytes()).raise_for_status()
    assert service.get(f"/bandits/{name}/lift").json()["lift"] == pytest.approx(expected["lift"])
    assert [service.decide(name, **expected["page"], unit=i)["group"] for i in range(12)] == expected[
        "groups"
    ]
    stuck = service.decide(name, **expected["page"], sticky="visitor")["slots"]
    assert [(slot["action"], slot["probability"]) for slot in stuck] == [(a, 1) for a in expected["stuck"]]
    assert service.reward(name, "pending", 1, slot=1).json() == {"status": "accepted"}
    assert service.settled(name)["learned"] == 25
    assert service.get(f"/bandits/{name}/checkpoints").json()["checkpoints"][0] == expected["checkpoint"]


def test_the_marks_of_an_earlier_warm_start_hold_until_a_restart(service, new_bandit):
    name, writer = new_bandit(), Writer()
    sections = [
        *Reader().feed((LAUNCH / "backup").read_bytes()),
        Section("imports", [b"one", b"two", b"six"]),
    ]
    backup = writer.start(Header(name)) + b"".join(map(writer.frame, sections)) + writer.end()
    service.put(f"/bandits/{name}/backup", content=backup).raise_for_status()
    assert {"one", "two", "six"} <= set(service.get(f"/bandits/{name}/imports").json()["marks"])
    service.post(f"/bandits/{name}/restart").raise_for_status()
    assert service.get(f"/bandits/{name}/imports").json()["marks"] == []


def test_a_saved_file_opens_whole():
    bandit, expected = Bandit.load(LAUNCH / "saved"), json.loads((LAUNCH / "expected.json").read_text())
    saved = expected["saved"]
    assert (bandit.stats.reward_sum, bandit.lift().lift) == pytest.approx(
        (saved["reward_sum"], saved["lift"]), abs=0.01
    )
    # It explores by today's rule, which moves them a little.
    assert bandit.decide(**expected["page"]).probabilities == pytest.approx(saved["probabilities"], abs=0.1)
    assert bandit.reward("pending", 1, slot=1) == "accepted" and bandit.stats.learned == 25
    assert bandit.checkpoints()[0].version == 0
