import shutil
from pathlib import Path

import pytest

from tests.service.languages.programs import NODE, NPM, run


@pytest.fixture(scope="session")
def project(service, tmp_path_factory):
    """A folder with the npm packages, and with the types that are generated from the running service."""
    folder = tmp_path_factory.mktemp("node")
    for name in ("package.json", "package-lock.json", ".npmrc"):
        shutil.copy(Path(__file__).with_name(name), folder)
    run(folder, *NPM, "ci", "--prefer-offline", "--no-audit", "--no-fund", "--no-update-notifier")
    generate = "node_modules/openapi-typescript/bin/cli.js"
    run(folder, NODE, generate, f"{service.url}/openapi.json", "-o", "driftarm.d.ts")
    return folder
