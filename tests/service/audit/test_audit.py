"""Who changed what."""

import pytest

from tests.support import AB, run, serving, succeed

KEYS = "--admin-key", "s3cret=,other,narrow", "--read-key", "reader", "--client-key", "caller"


def bearer(key, **more):
    return {"Authorization": f"Bearer {key}", **more}


@pytest.fixture(scope="module")
def keyed(redis_options):
    with serving(
        *redis_options, *KEYS, "--name-key", "s3cret==deploy bot", "--limit-key", "narrow=mine"
    ) as service:
        service.headers.update(bearer("s3cret="))
        yield service


def test_every_change_is_there_by_name_and_outlives_the_bandit(keyed):
    path = "/bandits/audited"
    keyed.put(path, json={"log_days": 3})
    keyed.put(path, json={"log_days": 3})  # which changes nothing
    keyed.patch(path, json={"frozen": True}, headers=bearer("other"))
    keyed.patch(path, json={"frozen": "perhaps"})
    keyed.put(f"{path}/actions", json={"actions": [*AB, {"id": "line\nbreak"}]})
    keyed.delete(f"{path}/actions/a")
    keyed.put(f"{path}/budgets", json={"budgets": [{"id": "acme", "amount": 500}]})
    keyed.delete(f"{path}/budgets/acme")
    for _ in range(2):
        taken = keyed.post(f"{path}/checkpoints", headers={"Idempotency-Key": "once"}).json()["id"]
    keyed.post(f"{path}/rollback", json={"checkpoint": taken})
    keyed.post(f"{path}/restart")
    keyed.delete(f"{path}/lift")
    keyed.delete(f"{path}/units/ann")
    keyed.put(f"{path}/backup?replace=true", content=keyed.get(f"{path}/backup").content)
    keyed.put(f"{path}?reset=true", json={"log_days": 3, "frozen": True})
    keyed.delete(path)

    changes = keyed.get("/audit?bandit=audited", headers=bearer("reader")).json()["changes"]
    assert [each["change"] for each in changes] == [
        "created it, changing log_days from null to 3.0",
        "changed frozen from false to true",
        "put the actions 'a', 'b', 'line\\nbreak' (new or changed: 3)",
        "deleted the action 'a'",
        "put the budgets 'acme' of 500",
        "deleted the budget 'acme'",
        f"took the checkpoint {taken}",
        f"rolled it back to the checkpoint {taken}",
        "restarted its policy",
        "reset its lift",
        "erased a unit (decisions: 0)",
        "restored it from a backup",
        "reset it",
        "deleted it",
    ]
    assert [each["who"] for each in changes] == ["deploy bot", "admin key 2", *["deploy bot"] * 12]
    assert "Audit of audited, by deploy bot: deleted it" in keyed.log() and "s3cret" not in keyed.log()
    assert (
        "audited  admin key 2: changed frozen"
        in succeed("audit", "--url", keyed.url, "--key", "reader").stdout
    )


def test_a_change_is_there_whenever_it_acts_though_its_idempotency_key_was_used_before(keyed):
    path, once = "/bandits/again", {"Idempotency-Key": "deploy-42"}
    for _ in range(2):
        for _ in range(2):
            keyed.put(path, json={}, headers=once).raise_for_status()
            keyed.post(f"{path}/restart", headers=once).raise_for_status()
            keyed.delete(f"{path}/lift", headers={"Idempotency-Key": "lift"}).raise_for_status()
        keyed.delete(path)
    changes = [each["change"] for each in keyed.get("/audit?bandit=again").json()["changes"]]
    assert changes == ["created it", "restarted its policy", "reset its lift", "deleted it"] * 2


@pytest.mark.parametrize("latest", [False, True])
def test_it_is_read_by_pages_in_either_order(keyed, latest):
    name, read, page = f"paged-{latest}", [], {"next": ""}
    for days in range(1, 6):
        keyed.put(f"/bandits/{name}", json={"log_days": days})
        keyed.put(f"/bandits/{name}-too", json={"log_days": days})
    while page["next"] is not None:
        page = keyed.get(
            "/audit", params={"bandit": name, "limit": 2, "latest": latest, "after": page["next"]}
        ).json()
        read += [each["change"][-3] for each in page["changes"]]
    assert read == sorted("12345", reverse=latest)
    for each in (name, f"{name}-too"):
        keyed.delete(f"/bandits/{each}")


@pytest.mark.parametrize(
    ("key", "path", "status"),
    [
        ("caller", "/audit", 403),
        ("narrow", "/audit", 403),
        ("narrow", "/audit?bandit=default", 403),
        ("narrow", "/audit?bandit=mine", 200),
        ("reader", "/bandits/default/units/ann", 403),
        ("narrow", "/bandits/default/units/ann", 403),
    ],
)
def test_who_may_read(keyed, key, path, status):
    assert keyed.get(path, headers=bearer(key)).status_code == status


def test_a_name_for_no_key_is_run_without_quoting_it():
    message = run("serve", "--admin-key", "right", "--name-key", "mistyped=deploy").stderr
    assert "--name-key number 1 names no" in message and "mistyped" not in message
