import json
import re

import pytest
from fastapi.routing import iter_route_contexts

from driftarm.http.app import create_app
from driftarm.runtime.settings import RedisSettings, WorkerSettings
from driftarm.worker import Worker
from tests.support import AB, run, serving

KEYS = {"client": ["client-old", "client-new"], "read": ["reader-key"], "admin": ["admin-key"]}


@pytest.fixture(scope="module")
def locked(redis_options):
    options = "--read-key", "reader-key", "--admin-key", "admin-key", "--log-format", "json"
    with serving(*redis_options, *options, DRIFTARM_CLIENT_KEY="client-old,client-new") as service:
        yield service


def is_page(path):
    return path in ("/", "/dashboard", "/dashboard/", "/dashboard/whoami") or "/static/" in path


def who_may(method, path):
    if path in ("/healthz", "/readyz", "/docs", "/openapi.json") or is_page(path):
        return {None, "wrong", *KEYS}
    if "personalizer" in path or path.startswith(("/decide", "/reward", "/activate", "/cancel", "/ofrep")):
        return {"client", "admin"}
    holds_users_data = re.search("/(log|backup|imports|decisions|units)", path)
    return {"read", "admin"} if method == "GET" and not holds_users_data else {"admin"}


def test_every_route_is_closed_to_the_wrong_key(locked):
    app = create_app(Worker(WorkerSettings(redis=RedisSettings(url="redis://127.0.0.1:1")))).app
    routes = [(method, route.path) for route in iter_route_contexts(app.routes) for method in route.methods]
    assert len(routes) > 30
    for method, template in routes:
        for kind, keys in [*KEYS.items(), ("wrong", ["admin-kez"]), (None, [None])]:
            for key in keys:
                headers = {"Authorization": f"Bearer {key}"} if key else {}
                status = locked.request(
                    method, re.sub(r"\{.*?\}", "nobody", template), headers=headers
                ).status_code
                refusal = None if kind in who_may(method, template) else 403 if kind in KEYS else 401
                assert status == refusal if refusal else status not in (401, 403, 500), (
                    method,
                    template,
                    kind,
                )
    assert not any(key in locked.log() for keys in KEYS.values() for key in keys)


def test_a_password_is_good_only_for_reading(locked):
    assert "Basic" in locked.get("/dashboard/bandits").headers["WWW-Authenticate"]
    asked_by_page = locked.get("/dashboard/bandits", headers={"X-Requested-With": "fetch"})
    assert asked_by_page.status_code == 401 and "WWW-Authenticate" not in asked_by_page.headers
    assert locked.get("/dashboard/bandits", auth=("anyone", "reader-key")).status_code == 200
    assert locked.post("/bandits/default/restart", auth=("anyone", "admin-key")).status_code == 401
    assert locked.get("/dashboard/bandits", headers={"Authorization": "Basic ="}).status_code == 401


def test_whoami_names_the_kind_of_key(locked, service):
    for key, kinds in [("client-old", ["client"]), ("admin-key", ["admin"]), ("admin-kez", [])]:
        told = locked.get("/dashboard/whoami", headers={"Authorization": f"Bearer {key}"}).json()
        assert told == {"keys": True, "kinds": kinds, "bandits": None}
    assert service.get("/dashboard/whoami").json()["keys"] is False


def test_personalizers_header_carries_a_client_key(locked):
    headers = {"Ocp-Apim-Subscription-Key": "client-new"}
    assert locked.post("/personalizer/rank", json={"actions": AB}, headers=headers).status_code == 201


def test_logs_can_be_json(locked):
    assert "info" in {json.loads(line)["level"] for line in locked.log().splitlines()}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:1", "Host": "localhost:2"}, 403),
        ({"Origin": "http://rebound.example", "Host": "rebound.example"}, 403),
        ({"Origin": "http://localhost:2", "Host": "localhost:2"}, 200),
        ({"Host": "[::1]:8000"}, 200),
    ],
)
def test_with_no_keys_another_sites_page_cannot_drive_it(service, headers, status):
    assert service.post("/decide", json={"actions": AB}, headers=headers).status_code == status


def test_with_no_keys_it_keeps_to_loopback():
    assert "--allow-open" in run("serve", "--host", "0.0.0.0").stderr
    assert "--admin-key is empty" in run("serve", "--admin-key", "").stderr
