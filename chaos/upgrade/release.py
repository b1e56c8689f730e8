"""The released code, unpacked from git, and the environments that run it or this checkout."""

import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

COMMIT = "4ff753e"


def _import_path(root):
    return {"PYTHONPATH": f"{root / 'policies'}:{root / 'service'}"}


CURRENT = _import_path(ROOT)


class Release:
    def __init__(self, folder: Path):
        self.root = folder / "release"
        self.root.mkdir()
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", self.root], input=archive, check=True)
        self.environment = _import_path(self.root) | {"NUMBA_CACHE_DIR": str(folder / "numba")}

    def check_imports(self):
        """Fail if an installed copy of driftarm would run in the release's place."""
        code = "import driftarm; print(driftarm.__file__)"
        found = subprocess.check_output([sys.executable, "-c", code], env=self.environment, text=True)
        assert Path(found.strip()).is_relative_to(self.root), found
