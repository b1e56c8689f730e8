"""The types that openapi-typescript generates from the description."""

import json
import re
import shutil
from pathlib import Path

from tests.service.languages.programs import TSC, block, run
from tests.support import ROOT


def test_no_object_is_typed_as_empty(project):
    lines = (project / "driftarm.d.ts").read_text().splitlines()
    empty = [line for line in lines if "Record<string, never>" in line]
    assert [line for line in empty if not re.match(r"export type (webhooks|\$defs) ", line)] == []


def test_the_readme_the_guide_and_every_example_compile(project, service):
    bodies = re.findall(r"8000/(decide|reward) .*?-d '(.*?)'", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(bodies) == 2
    for operations in service.get("/openapi.json").json()["paths"].values():
        for operation in operations.values():
            media = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            for example in media.get("examples", {}).values():
                bodies.append((operation["operationId"], json.dumps(example["value"])))
    lines = ['import type { operations } from "./driftarm.js";'] + [
        f'({body}) satisfies operations["{name}"]["requestBody"]["content"]["application/json"];'
        for name, body in bodies
    ]
    (project / "examples.mts").write_text("\n".join(lines))
    (project / "guide.mts").write_text(block("guides/languages.md", "ts", {}))
    shutil.copy(Path(__file__).with_name("usage.mts"), project)
    run(project, *TSC, "examples.mts", "guide.mts", "usage.mts")
