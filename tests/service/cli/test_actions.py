import json

import duckdb
import pytest

from tests.support import refused, succeed

ACTIONS = [
    {"id": "007", "features": {"brand": "acme", "embedding": [0.5] * 8}, "payoff": 1.5},
    {"id": "a/b", "features": {"embedding": [0.25] * 8}, "payoff": 2.0},
]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_each_format_gives_the_same_actions(service, new_bandit, tmp_path, suffix):
    bandit, file = new_bandit(), tmp_path / f"actions.{suffix}"
    (tmp_path / "actions.csv").write_text(
        f'ID,payoff,brand,embedding\n007,1.5,acme,"{[0.5] * 8}"\na/b,2,,"{[0.25] * 8}"\n'
    )
    (tmp_path / "actions.jsonl").write_text("\n".join(map(json.dumps, ACTIONS)))
    rows = duckdb.read_json(str(tmp_path / "actions.jsonl")).select("id, payoff, features.*")
    rows.write_parquet(str(tmp_path / "actions.parquet"))
    succeed("actions", "load", file, "--bandit", bandit, "--url", service.url)
    assert service.get(f"/bandits/{bandit}/actions").json()["actions"] == ACTIONS


@pytest.mark.parametrize("row", ["a,2", ",2", "b,-1"])
def test_a_bad_row_is_named_and_nothing_is_stored(service, new_bandit, tmp_path, row):
    bandit, file = new_bandit(), tmp_path / "actions.csv"
    file.write_text(f"id,payoff\na,1\n{row}\n")
    assert "line 3" in refused("actions", "load", file, "--bandit", bandit, "--url", service.url)
    assert service.get(f"/bandits/{bandit}/actions").json()["actions"] == []


def read(file, *options):
    printed = succeed("actions", "load", file, "--dry-run", *options).stdout
    return [json.loads(line) for line in printed.splitlines()]


def test_each_format_gives_the_same_conditions(tmp_path):
    cap, dates = {"count": 3, "seconds": 60}, {"starts": "2027-01-05", "ends": "2027-01-31"}
    rows = [{"id": "a", "budget": "007", "spend": 0.4, **dates, "cap": cap}, {"id": "b"}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    duckdb.read_json(str(tmp_path / "a.jsonl")).write_parquet(str(tmp_path / "a.parquet"))
    (tmp_path / "a.csv").write_text(
        "id,Budget,spend,starts,ends,Cap Count,cap_seconds\na,007,0.4,05/01/2027,31/01/2027,3,60\nb,,,,,,\n"
    )
    (tmp_path / "b.csv").write_text(
        "id,budget,spend,starts,ends,cap\n"
        'a,007,0.4,5 Jan 2027,"Jan 31, 2027","{""count"":3,""seconds"":60}"\nb,,,,,\n'
    )
    expected = [rows[0] | {"starts": "2027-01-04T23:00:00Z", "ends": "2027-01-31T23:00:00Z"}, rows[1]]
    for file in tmp_path.iterdir():
        assert read(file, "--timezone", "Europe/Paris") == expected, file


def test_times_keep_their_own_zone_and_never_is_no_overflow(tmp_path):
    times = {
        "2027-07-01 14:30": "2027-07-01T18:30:00Z",
        "2027-07-01T14:30:00+01:00": "2027-07-01T13:30:00Z",
        "1 Jul 2027 14:30:00 GMT": "2027-07-01T14:30:00Z",
        "07/01/2027 2:30 PM": "2027-07-01T18:30:00Z",
        "2027-03-14": "2027-03-15T04:00:00Z",  # the clocks go forward, so this day has 23 hours
        "9999-12-31": "9999-12-31T23:59:59Z",
    }
    (file := tmp_path / "a.csv").write_text("id,ends\n" + "".join(f"{each},{each}\n" for each in times))
    actions = read(file, "--timezone", "America/New_York", "--date-order", "mdy")
    assert {each["id"]: each["ends"] for each in actions} == times


@pytest.mark.parametrize(
    ("columns", "cells", "cause"),
    [
        ("ends", "01/02/2027", "--date-order"),
        ("starts,ends", "13/01/2027,01/14/2027", "the other way round"),
        ("ends", "46418", "cannot be read as a date"),
        ("starts,ends", "2027-02-01,2027-01-01", "`ends` before it `starts`"),
        ("budget,spend", "b,#REF!", "`spend` is '#REF!'"),
        ("cap_count", "3", "needs both"),
        ("cap", "red", "--feature cap"),
        ("spend", "3", "--feature spend"),
    ],
)
def test_a_doubtful_condition_is_named(tmp_path, columns, cells, cause):
    (file := tmp_path / "a.csv").write_text(f"id,{columns}\na,{cells}\n")
    complaint = refused("actions", "load", file, "--dry-run")
    assert "line 2" in complaint and cause in complaint


def test_a_budget_must_exist_unless_its_column_is_kept_as_a_feature(service, new_bandit, tmp_path):
    (file := tmp_path / "films.csv").write_text("id,budget\na,250\n")
    load = "actions", "load", file, "--bandit", (name := new_bandit()), "--url", service.url
    assert "no `budget` '250'" in refused(*load)
    succeed(*load, "--feature", "budget")
    assert service.get(f"/bandits/{name}/actions").json()["actions"][0]["features"] == {"budget": 250}
    service.put(f"/bandits/{name}/budgets", json={"budgets": [{"id": "250", "amount": 1}]}).raise_for_status()
    succeed(*load)
    assert service.get(f"/bandits/{name}/actions").json()["actions"] == [{"id": "a", "budget": "250"}]


def test_a_google_merchant_feed(service, new_bandit, tmp_path):
    (file := tmp_path / "feed.tsv").write_text(
        "id\ttitle\tdescription\tprice\tgtin\n"
        f"a\t'90s mix, 12\" single\t{'Long. ' * 770}\t9.90 USD\t012345678905\n"
        "b\tCable 6'\tShort\t1,299.00 USD\t4006381333931\n"
    )
    shown = succeed("actions", "load", file, "--bandit", name := new_bandit(), "--url", service.url)
    assert "'description' was cut to 4,096" in shown.stderr
    stored = [each["features"] for each in service.get(f"/bandits/{name}/actions").json()["actions"]]
    assert [(each["title"], len(each["description"]), each["price"], each["gtin"]) for each in stored] == [
        ("'90s mix, 12\" single", 4096, 9.9, "012345678905"),
        ("Cable 6'", 5, 1299, "4006381333931"),
    ]


def test_a_shopify_export(tmp_path):
    (file := tmp_path / "products.csv").write_text(
        "Handle,Title,Body (HTML),Option1 Value,Variant Price,Image Position\n"
        'shoe,Shoe,"<p class=""a"">Red</p>\n<p>Soft</p>",41,59.00,1\n'
        "shoe,,,42,61.00,\nshoe,,,43,61.00,\nshoe,,,,,2\nhat,Hat,,Default Title,9.50,1\n"
    )
    assert "--id" in refused("actions", "load", file, "--dry-run")
    options = "--id", "Handle"
    assert "--keep-first" in refused("actions", "load", file, "--dry-run", *options)
    options += ("--keep-first",)
    assert "--text 'Option1 Value'" in refused("actions", "load", file, "--dry-run", *options)
    actions = read(file, *options, "--text", "Option1 Value")
    assert {each["id"]: each["features"]["Variant Price"] for each in actions} == {"shoe": 59, "hat": 9.5}
    assert actions[0]["features"]["Body (HTML)"] == '<p class="a">Red</p>\n<p>Soft</p>'
