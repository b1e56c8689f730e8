"""The release's own tests, unchanged, against this code."""

import os
import subprocess
import sys

from chaos.upgrade.release import CURRENT

# These import private modules, which may change.
PRIVATE_FILES = [
    "policies/test_compact_sets.py",
    "policies/test_contract.py",
    "policies/test_experts.py",
    "policies/test_features.py",
    "policies/test_maths.py",
    "policies/test_model.py",
    "service/test_offers.py",
]
# These read private attributes or stored fields.
PRIVATE_TESTS = [
    "policies/test_bandit.py::test_decisions_never_rewarded_are_forgotten",
    "policies/test_corral.py::test_with_theory_constants_only_the_base_that_chose_learns",
    "policies/test_corral.py::test_a_reward_from_an_ended_block_teaches_the_oracle_but_not_the_master",
    "policies/test_corral.py::test_theory_constants_keep_each_oracle_in_the_unit_ball",
    "policies/test_estimated_regret.py::test_draws_have_the_mean_and_the_deviation_of_the_forecast",
    "policies/test_linucb.py::test_a_discount_never_winds_up",
    "policies/test_restarts.py::test_block_length_from_the_path_length",
    "policies/test_restarts.py::test_bandit_over_bandit_has_the_papers_episodes_and_update",
    "service/test_learner.py::test_a_snapshot_of_an_unknown_format_pauses_learning_and_loses_nothing",
    "service/test_learner.py::test_of_two_learners_on_one_snapshot_only_one_swaps",
    "test_chaos.py::test_the_checker_notices_when_repeats_are_not_dropped",  # edits the release's source
]
# These expect a refusal that has been lifted or reworded, or know every route.
OUTDATED_TESTS = [
    "service/test_learner.py::test_past_the_backlog_limit_rewards_are_refused_and_decisions_unrecorded",
    "test_join.py::test_rewards_stay_in_their_range",  # with a payoff, the range now allows a quantity
    "service/test_outages.py::test_the_worst_bodies_are_refused_under_a_cap_on_memory_and_time",
    "service/test_http.py::test_the_examples_in_the_docs_work_when_sent",
    "service/test_access.py::test_every_route_is_closed_to_the_wrong_key",
]


def check_released_tests(release, _folder):
    command = [sys.executable, "-m", "pytest", "-q"]
    command += [f"--ignore=tests/{file}" for file in PRIVATE_FILES]
    command += [f"--deselect=tests/{test}" for test in PRIVATE_TESTS + OUTDATED_TESTS]
    subprocess.run(command, cwd=release.root, env=os.environ | CURRENT, check=True)
