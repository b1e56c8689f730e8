"""A short run of the fault harness. `make chaos` is the long one."""

import shutil

from chaos import faults
from chaos.run import episode
from chaos.system import system
from tests.support import ROOT


def test_no_accepted_reward_is_lost_or_learned_twice():
    slow = faults.kill_worker, faults.delay_replies, faults.fill_backlog, faults.send_large_requests
    quick = [fault for fault in faults.LOSSLESS if fault not in slow]
    with system() as under_test:
        verdict = episode(under_test, quick, seed=0)
    assert verdict.accepted > 100 and (verdict.lost, verdict.wrong) == ([], [])


def test_the_checker_notices_when_repeats_are_not_dropped(tmp_path):
    shutil.copytree(ROOT / "service/driftarm", tmp_path / "driftarm")
    script = tmp_path / "driftarm/store/lua/join.lua"
    script.write_text(script.read_text().replace("= key and slot.rewards[key]", "= nil"))
    with system(PYTHONPATH=str(tmp_path)) as broken:
        verdict = episode(broken, [faults.drop_replies], seed=0)
    assert any("was learned as" in problem for problem in verdict.wrong)
