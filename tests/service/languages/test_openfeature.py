"""The JavaScript of docs/guides/openfeature.md, with OpenFeature's own SDK and provider."""

import json

from tests.service.languages.programs import NODE, block, run
from tests.service.languages.proxy import proxy


def play(project, url, bandit):
    replacements = {"http://127.0.0.1:8000": url, '"banner"': f'"{bandit}"'}
    (project / "flag.mjs").write_text(block("guides/openfeature.md", "js", replacements))
    run(project, NODE, "flag.mjs")


def test_a_flag_is_decided_and_rewarded(project, service, new_bandit):
    name = new_bandit()
    # The program's default is not stored, so its reward is accepted only if the provider gave a value.
    service.put(f"/bandits/{name}/actions", json={"actions": [{"id": "new"}]}).raise_for_status()
    play(project, service.url, name)
    assert service.settled(name)["reward_sum"] == 1
    [decision] = service.joined_log(name)
    assert (decision["action"], decision["context"]) == ("new", {"device": "mobile"})


def test_the_default_is_used_when_no_reply_comes(project, service, new_bandit):
    name = new_bandit()
    with proxy(service, hang=[f"/ofrep/v1/evaluate/flags/{name}"]) as (url, requests):
        play(project, url, name)
    assert json.loads(requests[-1][1])["action"] == "sale"
