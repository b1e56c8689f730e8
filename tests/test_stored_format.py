"""What an earlier release stored still opens. Never regenerate these samples: add a folder for a new format.

Each has learned 30 rewards, and holds one unlearned reward and one decision that is open for a century.
"""

import json

import pytest

from tests.support import ROOT, eventually

SAMPLES = sorted((ROOT / "tests/samples").glob("format-*/*.driftarm"))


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
    assert service.reward(name, "pending", 1).json() == {"status": "accepted"}
    assert service.settled(name)["learned"] == 32
