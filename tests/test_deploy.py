"""The files in deploy/, checked by the programs that read them."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
import yaml

from tests.support import ROOT, eventually, free_port, program, serving, succeed

DEPLOY = ROOT / "deploy"


def test_each_alert_fires_stays_quiet_and_has_a_runbook_entry():
    [group] = yaml.safe_load((DEPLOY / "prometheus/alerts.yaml").read_text())["groups"]
    names = {rule["alert"] for rule in group["rules"]}
    assert names == set(re.findall(r"^## (\w+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE))
    assert names == set(
        re.findall(r'alertname="(\w+)"', (DEPLOY / "prometheus/alerts.test.yaml").read_text())
    )
    subprocess.check_call([program("promtool"), "test", "rules", DEPLOY / "prometheus/alerts.test.yaml"])


def test_the_compose_file():
    secrets = dict.fromkeys(["ADMIN_KEY", "CLIENT_KEY", "READ_KEY", "GRAFANA_PASSWORD"], "secret")
    command = [program("docker-compose"), "-f", DEPLOY / "compose/compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, env=os.environ | secrets))["services"].values()
    mounts = [
        each["source"]
        for service in services
        for each in service.get("volumes", [])
        if each["type"] == "bind"
    ]
    assert mounts and all(map(os.path.isfile, mounts))


def test_the_kubernetes_manifests(tmp_path):
    subprocess.check_call([program("kustomize"), "build", DEPLOY / "kubernetes", "-o", tmp_path / "all.yaml"])
    subprocess.check_call([sys.executable, "-m", "kubernetes_validate", "--strict", tmp_path / "all.yaml"])


@pytest.fixture
def prometheus(own_redis_url, tmp_path):
    """Two replicas of two workers, and a way to query the Prometheus that scrapes them."""
    command, port, options = (
        program("prometheus"),
        free_port(),
        ("--redis-url", own_redis_url, "--workers", 2),
    )

    def query(expression):
        with suppress(httpx.HTTPError):
            reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression})
            return [float(each["value"][1]) for each in reply.raise_for_status().json()["data"]["result"]]

    with serving(*options) as first, serving(*options) as second:
        targets = [{"targets": [f"127.0.0.1:{replica.port}" for replica in (first, second)]}]
        job = {"job_name": "driftarm", "scrape_interval": "500ms", "static_configs": targets}
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        listen = [f"--web.listen-address=127.0.0.1:{port}", "--storage.tsdb.path=data"]
        with subprocess.Popen([command, "--config.file=prometheus.yml", *listen], cwd=tmp_path) as process:
            try:
                eventually(lambda: query("sum(up)") == [2], 30)
                yield first, second, query
            finally:
                process.kill()


def test_prometheus_agrees_with_the_stats_and_every_grafana_query_has_data(prometheus):
    *replicas, query = prometheus
    for replica in replicas * 2:
        succeed("demo", "--url", replica.url, "--seconds", 1)
    replicas[0].post("/bandits/demo-prices/restart")
    for name in ("demo-ads", "demo-prices", "demo-treatments"):
        sums = {
            "decisions": f'sum(driftarm_decisions_total{{bandit="{name}", recorded="true"}})',
            "rewards": f'sum(driftarm_rewards_total{{bandit="{name}", outcome="accepted"}})',
            "reward_sum": f'sum(driftarm_reward_gains_total{{bandit="{name}"}})',
            "pending": f'sum(driftarm_learner_backlog{{bandit="{name}"}})',
        } | {
            stat: f'sum(driftarm_{stat}_total{{bandit="{name}"}})'
            for stat in ("learned", "estimated_regret", "restarts")
        }

        def agree(name=name, sums=sums):
            stats = replicas[1].stats(name)
            return stats["learned"] and all(
                query(sums[stat]) == pytest.approx([stats[stat]]) for stat in sums
            )

        eventually(agree, 30)
    for panel in json.loads((DEPLOY / "grafana/driftarm.json").read_text())["panels"]:
        values = query(panel["targets"][0]["expr"].replace("$bandit", ".+").replace("$__rate_interval", "2m"))
        assert any(value == value for value in values), panel["title"]  # NaN is not data
