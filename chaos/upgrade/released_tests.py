"""The release's own tests, unchanged, against this code."""

import os
import subprocess
import sys

from chaos.upgrade.release import CURRENT

# These use private modules or attributes, which may change.
PRIVATE = [
    "policies/test_bandit.py",
    "policies/test_compact_sets.py",
    "policies/test_contract.py",
    "policies/test_corral.py",
    "policies/test_estimated_regret.py",
    "policies/test_experts.py",
    "policies/test_features.py",
    "policies/test_linucb.py",
    "policies/test_maths.py",
    "policies/test_model.py",
    "policies/test_restarts.py",
    "policies/test_suplinucb.py",
    "service/test_learner.py",
    "service/test_offers.py",
]


def check_released_tests(release, _folder):
    command = [sys.executable, "-m", "pytest", "-q", *(f"--ignore=tests/{file}" for file in PRIVATE)]
    subprocess.run(command, cwd=release.root, env=os.environ | CURRENT, check=True)
