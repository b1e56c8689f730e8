"""Generated requests get no 500, and no reply that /docs leaves out. `make fuzz` sends many more."""

import os
import subprocess
import sys

import pytest
from msgspec import defstruct

from driftarm.http.schemas import Components
from tests.support import serving

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.timeout(1800)
def test_schemathesis_finds_nothing(own_redis_url, tmp_path):
    examples = os.environ.get("TEST_FUZZ_EXAMPLES", "5")
    with serving("--redis-url", own_redis_url) as service:
        # Deleting would leave later requests nothing but 404 to find.
        (tmp_path / "schemathesis.toml").write_text(
            '[[operations]]\ninclude-method = "DELETE"\nparameters = {name = "other"}'
        )
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{service.url}/openapi.json",
            "--checks",
            CHECKS,
        ]
        options = [
            "--seed",
            "0",
            "--max-examples",
            examples,
            "--phases",
            "examples,fuzzing",
            "--suppress-health-check",
            "all",
        ]
        subprocess.check_call([*command, *options], cwd=tmp_path)
        assert "Traceback" not in service.log()


def test_each_operation_has_a_short_name_of_its_own(service):
    paths = service.get("/openapi.json").json()["paths"]
    names = [operation["operationId"] for operations in paths.values() for operation in operations.values()]
    assert len(set(names)) == len(names) and all(name.isalpha() for name in names)
    assert {"decide", "rewardBatch", "patchBandit"} <= set(names)


def test_two_types_cannot_share_a_name():
    components = Components()
    components.reply(defstruct("Page", [("next", str)]))
    with pytest.raises(TypeError, match="called Page"):
        components.reply(defstruct("Page", [("slots", int)]))
