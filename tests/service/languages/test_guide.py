"""The programs of docs/guides/languages.md: TypeScript, or those that `make test-languages` names."""

import json
import os
import socket

import pytest

from tests.service.languages.programs import NODE, block, run
from tests.service.languages.proxy import proxy

COMMANDS = {"ts": [NODE, "round.mts"], "java": ["java", "Round.java"], "go": ["go", "run", "round.go"]}


@pytest.fixture(params=os.environ.get("TEST_LANGUAGES", "ts").split())
def play(request, tmp_path):
    language, command = request.param, COMMANDS[request.param]
    folder = request.getfixturevalue("project") if language == "ts" else tmp_path

    def play(url, bandit):
        replacements = {"http://127.0.0.1:8000": url, '"default"': f'"{bandit}"'}
        (folder / command[-1]).write_text(block("guides/languages.md", language, replacements))
        return run(folder, *command).strip()

    return play


def test_a_round_is_learned(play, service, new_bandit):
    shown = play(service.url, name := new_bandit())
    assert service.settled(name)["reward_sum"] == 1
    [decision] = service.joined_log(name)
    assert shown == f"showing {decision['action']}"


def test_it_falls_back_when_nothing_listens(play):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert play(f"http://127.0.0.1:{closed.getsockname()[1]}", "default") == "showing the fallback"


def test_a_decision_whose_reply_never_comes_is_cancelled(play, service, new_bandit):
    name = new_bandit()
    with proxy(service, hang=["/decide"]) as (url, requests):
        assert play(url, name) == "showing the fallback"
    assert {path for path, _ in requests} == {"/decide", "/cancel"}
    decision = service.get(f"/bandits/{name}/decisions/{json.loads(requests[0][1])['id']}").json()
    assert decision["status"] == "void"


def test_a_reward_is_sent_again_unchanged_and_counts_once(play, service, new_bandit):
    with proxy(service, fail_once=["/reward"]) as (url, requests):
        play(url, name := new_bandit())
    _, first, second = requests
    assert first == second and service.settled(name)["rewards"] == 1
