import json

import pytest

from tests.support import refused, succeed

FILE = "ID,Amount,period,timezone,ends\n007,1500.5,Day,Europe/Paris,\n..,40,,,2099-01-31\n"


def test_load_list_and_delete(service, new_bandit, tmp_path):
    options = "--bandit", new_bandit(), "--url", service.url
    (file := tmp_path / "budgets.csv").write_text(FILE)
    load = "budgets", "load", file, "--timezone", "Asia/Tokyo", *options
    assert [json.loads(line) for line in succeed(*load, "--dry-run").stdout.splitlines()] == [
        {"id": "007", "amount": 1500.5, "period": "day", "timezone": "Europe/Paris"},
        {"id": "..", "amount": 40, "timezone": "Asia/Tokyo", "ends": "2099-01-31T15:00:00Z"},
    ]
    assert "has no budgets" in succeed("budgets", "list", *options).stdout
    assert "now has 2" in succeed(*load).stdout

    succeed("budgets", "delete", "..", *options)
    assert "no budget" in refused("budgets", "delete", "..", *options)
    [budget] = json.loads(succeed("budgets", "list", "--json", *options).stdout)["budgets"]
    assert budget["id"] == "007"
    row = succeed("budgets", "list", *options).stdout.splitlines()[1].split()
    assert row[:6] + row[-2:] == ["007", "each", "day", "1,500.50", "0", "0", "0", "open"]


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("perod", "day", "line 3: A budget has no 'perod'"),
        ("period", "daily", "line 3: `period` is 'daily'"),
        ("timezone", "Paris", "line 3: The `timezone` 'Paris'"),
        ("event", "click", "'b' is charged on rewards"),
    ],
)
def test_a_bad_row_stores_nothing(service, new_bandit, tmp_path, monkeypatch, column, cell, cause):
    monkeypatch.setattr("driftarm.cli.loading.BATCH_ITEMS", 1)
    (file := tmp_path / "budgets.csv").write_text(f"id,amount,{column}\na,1,\nb,2,{cell}\n")
    assert cause in refused("budgets", "load", file, "--bandit", name := new_bandit(), "--url", service.url)
    assert service.get(f"/bandits/{name}/budgets").json()["budgets"] == []


def test_a_short_file_with_no_ids_is_told_so(tmp_path):
    (file := tmp_path / "budgets.csv").write_text("name,amount\nacme,5")
    assert "no column 'id'. Its columns: name, amount" in refused("budgets", "load", file, "--dry-run")


def test_a_spreadsheet_with_a_title_and_a_total(tmp_path):
    sheet = "Für Mai\r\n\r\nID;Amount;Ends\r\nads;1.299,00 €;03/04/99\nmail;1,50 €;\r\nTotal;1.300,50 €;"
    (file := tmp_path / "budgets.csv").write_bytes(sheet.encode("cp1252"))
    options = "--dry-run", "--decimal-comma", "--encoding", "cp1252", "--date-order", "dmy"
    shown = succeed("budgets", "load", file, *options)
    assert [json.loads(line) for line in shown.stdout.splitlines()] == [
        {"id": "ads", "amount": 1299, "timezone": "UTC", "ends": "1999-04-04T00:00:00Z"},
        {"id": "mail", "amount": 1.5, "timezone": "UTC"},
    ]
    assert "Line 6, 'Total'" in shown.stderr
