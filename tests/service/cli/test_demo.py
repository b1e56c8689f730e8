import subprocess

from tests.support import DRIFTARM, eventually, serving, succeed


def test_the_demo_ramps_beside_a_baseline_and_fills_a_page(own_redis_url):
    with serving("--redis-url", own_redis_url) as service:
        assert "demo-page" in succeed("demo", "--url", service.url, "--seconds=2").stdout
        assert service.get("/bandits/demo-page/lift").json()["share"] == 0.25
        lines = service.joined_log("demo-page")
        assert {line["slot"] for line in lines} == {"top", "middle", "bottom"}
        assert "baseline" in {line["group"] for line in lines}
        succeed("demo", "--url", service.url, "--seconds=6", "--stage-seconds=0.1")
        assert service.get("/bandits/demo-page/lift").json()["share"] == 0.5
        budgets = service.get("/bandits/demo-budgets/budgets").json()["budgets"]
        assert [each["id"] for each in budgets] == ["flash-sale", "free-samples", "shoes-hourly"]
        assert service.stats("demo-budgets")["decisions"] > 0
        ads = service.stats("demo-ads")
        assert 0 < ads["events"]["click"]["decisions"] <= ads["rewards"] < ads["decisions"] / 2


def test_within_a_minute_each_bandit_is_clearly_ahead_of_its_old_rule_and_none_is_in_trouble(own_redis_url):
    def shows_gains():
        rows = service.get("/dashboard/bandits").json()["bandits"]
        told = [row for row in rows if row["verdict"].startswith("Earning") and "clear" not in row["verdict"]]
        return sum("more than the baseline" in row["verdict"] for row in told) == 4 and rows

    with (
        serving("--redis-url", own_redis_url) as service,
        subprocess.Popen([*DRIFTARM, "demo", "--url", service.url], stdout=subprocess.DEVNULL) as demo,
    ):
        try:
            rows = eventually(shows_gains, 60, pause=1)
        finally:
            demo.terminate()
    states = {row["name"]: row["state"]["code"] for row in rows if row["name"] != "default"}
    assert states == dict.fromkeys(states, "learning") and len(states) == 5
