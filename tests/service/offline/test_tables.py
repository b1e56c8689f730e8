"""CSV files as people save them: the clean file's values, or a message that names the cause."""

import pytest

from driftarm.offline.delimited import Dialect
from driftarm.offline.replay import Case, read_cases
from driftarm.offline.tables import TableFile
from driftarm.runtime.errors import CommandError

CLEAN = "size,kind,day,label\n1.5,x,2024-01-31,yes\n2,,2024-02-01,no\n"
CASES = [
    Case({"size": 1.5, "kind": "x", "day": 1706659200}, "yes"),
    Case({"size": 2, "kind": None, "day": 1706745600}, "no"),
]


def read(tmp_path, content, *, text=(), saved_as="utf-8", **options):
    path = tmp_path / "table [1].csv"
    path.write_bytes(content.encode(saved_as))
    return read_cases(TableFile(path, Dialect(**options), key="Label", text=text), label="Label")


def cases(tmp_path, content, **options):
    return read(tmp_path, content, **options)[0]


def column(tmp_path, cells, **options):
    content = "x;label\n" + "".join(f"{cell};yes\n" for cell in cells)
    return [case.context["x"] for case in cases(tmp_path, content, **options)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Sales report\n\n" + CLEAN,
        "Sales report,,,\n,,,\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN + ",,,\n\n",
        CLEAN + "  ",
        CLEAN.replace("\n", "\r\n", 1).replace("yes\n", "yes\r"),
        "Label\nLabel,all\n" + CLEAN,
        'The "May report\n' + CLEAN,
        CLEAN.replace("yes\n", "yes\n\ufeffsize,kind,day,label\n"),
        CLEAN.replace(",x,", ', "x",'),
        " \n" + CLEAN.replace("\n", "\n \t \n"),
        CLEAN.replace("\n", "\r\n\u00a0\r\n"),
        CLEAN.replace("2,,", "2,NA,").replace(",x,", ", x ,"),
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    assert cases(tmp_path, content) == CASES


@pytest.mark.parametrize(
    ("written", "after_midnight"),
    [
        ("2024-08-25 00:01:03.979311+00:00", 63.979311),
        ("2024-08-25T02:00:00+02:00", 0),
        ("2024-08-25T00:00:01Z", 1),
        ("25 Aug 2024", 0),
        ("25-Aug-24", 0),
        ("August 25th, 2024", 0),
        ("Aug 25, 2024 1:00 PM", 13 * 3600),
        ("Sun, 25 Aug 2024 00:01:00 GMT", 60),
        ("25.08.2024 00:01", 60),
        ("8/25/2024 0:01", 60),
    ],
)
def test_dates_are_seconds(tmp_path, written, after_midnight):
    [case] = cases(tmp_path, f'day,label\n"{written}",yes\n')
    assert case.context["day"] == pytest.approx(1724544000 + after_midnight, abs=1e-4)


@pytest.mark.parametrize(
    "cells",
    [
        ["'90s mix", "Shirt", "Cable 6'"] * 70,
        ['Cable 6"', "Shirt", 'A 12" single'],
        ["1.2.3", "1.2.10", "2024.1.2"],
        ["12 Oak 2024"],
        ["SKU 123", "SKU 124"],
        ["01234", "94110"],
        ["120210000000000001", "120210000000000002"],
    ],
)
def test_text_stays_text_and_every_row_is_read(tmp_path, cells):
    assert column(tmp_path, cells) == cells


def test_the_quote_is_the_one_that_is_stated(tmp_path):
    assert column(tmp_path, ['"a;""b""\nc"']) == ['a;"b"\nc']
    for cells, quote, value in [(["'a;b'"], "'", "a;b"), (['"Big" shirt'], "", '"Big" shirt')]:
        assert column(tmp_path, cells, quote=quote) == [value]
        with pytest.raises(CommandError, match=r"line 2: .*--quote"):
            column(tmp_path, cells)


def test_rows_between_two_stray_quotes_are_named(tmp_path):
    _, notes = read(tmp_path, 'label,title\na,"90s mix\nb,Shirt\nc,Cable 6"\n')
    assert "Lines 2 to 4 were read as one row" in "".join(notes)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_the_encoding_is_the_one_that_is_stated(tmp_path, encoding):
    assert column(tmp_path, ["Café"], saved_as=encoding, encoding=encoding) == ["Café"]
    with pytest.raises(CommandError, match="--encoding"):
        column(tmp_path, ["Café"], saved_as=encoding)


@pytest.mark.parametrize(
    ("written", "order", "meant"),
    [
        ("15/01/26", "dmy", "2026-01-15"),
        ("15/01/26", "ymd", "2015-01-26"),
        ("03/04/2026", "dmy", "2026-04-03"),
        ("03/04/2026", "mdy", "2026-03-04"),
        ("03/04/2026 12:30 AM", "dmy", "2026-04-03 00:30"),
        ("03/04/2026 12:30 AM", "mdy", "2026-03-04 00:30"),
    ],
)
def test_an_ambiguous_date_needs_its_order(tmp_path, written, order, meant):
    with pytest.raises(CommandError, match=f"line 2: .*--date-order {order} for {meant[:10]}.*--text 'x'"):
        column(tmp_path, [written])
    assert column(tmp_path, [written], date_order=order) == column(tmp_path, [meant])
    assert column(tmp_path, [written], text=["x"]) == [written]


def test_dates_that_contradict_the_order_are_refused(tmp_path):
    with pytest.raises(CommandError, match=r"line 3: .*'13/01/2027' has the day and month the other way"):
        column(tmp_path, ["13/01/2027", "01/14/2027"])
    with pytest.raises(CommandError, match="--date-order mdy has"):
        column(tmp_path, ["13/01/2027"], date_order="mdy")


@pytest.mark.parametrize(
    ("cells", "decimal_comma", "values"),
    [
        (["1.299,00", "1.299", "1 299,5", "-0,5", "9,90 €"], True, [1299, 1299, 1299.5, -0.5, 9.9]),
        (["1,299.00", "1,299,000", "1'299", "1.299", "1e3"], None, [1299, 1299000, 1299, 1.299, 1000]),
        (["1,299"], False, [1299]),
        (["9.90 USD", "USD 12.00", "5"], None, [9.9, 12, 5]),
        (["$9.90", "-$1,299.00", "$-2"], None, [9.9, -1299, -2]),
        (["12.5%", "\u22123"], None, [0.125, -3]),
    ],
)
def test_numbers_as_they_are_shown(tmp_path, cells, decimal_comma, values):
    assert column(tmp_path, cells, decimal_comma=decimal_comma) == values


@pytest.mark.parametrize(
    ("cell", "decimal_comma", "cause"),
    [
        ("1,5", None, "--decimal-comma if it is 1.5"),
        ("1.299,00", None, "--decimal-comma if it is 1299"),
        ("1,299", None, "--decimal-comma if it is 1.299, or --decimal-point for 1299"),
        ("1.5", True, "leave out --decimal-comma"),
        ("3 EUR", None, "an earlier row is in USD"),
        ("#REF!", True, "Mend it"),
    ],
)
def test_a_doubtful_number_is_named(tmp_path, cell, decimal_comma, cause):
    with pytest.raises(CommandError, match=f"line 4: `x` is '{cell}'.*{cause}.*--text 'x'"):
        column(tmp_path, ["1 USD", "2 USD", cell], decimal_comma=decimal_comma)


@pytest.mark.parametrize("rows", ["Total,,,2\n", ",Grand total:,,2\n\n", "TOTAL,3.5\nTotal: all,,,2\n"])
def test_totals_at_the_end_are_left_out_and_named(tmp_path, rows):
    found, notes = read(tmp_path, CLEAN + rows)
    assert found == CASES and "Line 4, " in "".join(notes)


def test_a_total_among_the_rows_is_data(tmp_path):
    for cells in (["Shell", "Total", "BP", "Total"], ["Total"]):
        assert column(tmp_path, cells) == cells


@pytest.mark.parametrize(("row", "count"), [("3,x", 2), ("3,x,y,2024-02-02,no", 5)])
def test_an_uneven_row_is_named(tmp_path, row, count):
    with pytest.raises(CommandError, match=f"line 4: The header has 4 cells, and this row has {count}"):
        cases(tmp_path, CLEAN + row)
