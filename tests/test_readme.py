"""The README's examples, run as written."""

import json
import re
import subprocess

from tests.support import ROOT, serving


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
