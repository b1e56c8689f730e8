"""The examples of the README and the guides, run as written."""

import json
import re
import shlex
import subprocess

import pytest

from driftarm.embedded.server import embedded_server
from tests.support import DRIFTARM, ROOT, redis_program, serving


@pytest.fixture(scope="module")
def fresh_service(tmp_path_factory):
    with (
        embedded_server(redis_program(), tmp_path_factory.mktemp("redis")) as url,
        serving("--redis-url", url) as service,
    ):
        yield service


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


def test_the_curl_commands(own_redis_url):
    [script] = [block for block in blocks("sh") if "curl" in block]
    with serving("--redis-url", own_redis_url) as service:
        for example in script.split("\n\n"):
            output = subprocess.check_output(
                example.replace("http://127.0.0.1:8000", service.url), shell=True
            )
            shown = json.loads(example.rpartition("\n# ")[2])
            assert json.loads(output) | {"action": None} == shown | {"action": None}


def test_the_python_example():
    [example] = blocks("python")
    names = {}
    exec(example, names)
    assert names["bandit"].stats.learned == 500


@pytest.mark.parametrize(
    "page",
    [
        "tutorial.md",
        "guides/changes.md",
        "guides/erasure.md",
        "guides/ads.md",
        "guides/prices.md",
        "guides/recommendations.md",
        "guides/treatments.md",
        "guides/models.md",
        "guides/launch.md",
        "guides/openfeature.md",
        "budgets.md",
        "personalizer.md",
        "rewards.md",
        "scaling.md",
    ],
)
def test_the_guides(fresh_service, tmp_path, page):
    text = (ROOT / "docs" / page).read_text().replace("http://127.0.0.1:8000", fresh_service.url)
    examples = re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)
    assert examples
    for language, example in examples:
        if language == "python":
            exec(example, {})
        else:
            script = f'driftarm() {{ {shlex.join(DRIFTARM)} "$@"; }}\n{example}'
            subprocess.check_call(["sh", "-ec", script], cwd=tmp_path)


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or re.search(rf"(?mi)^#+ {anchor.replace('-', '[- ]')}$", target.read_text()), (
                page,
                anchor,
            )
