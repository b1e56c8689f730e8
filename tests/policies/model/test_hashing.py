"""The hash table against a dict, and a feature's quantiles against numpy's."""

import numba
import numpy as np
import pytest
from pytest import approx

from driftarm_policies.model.features import quantiles
from driftarm_policies.model.features.hashing import (
    ABSENT,
    HashTable,
    claim,
    find,
    first_places,
)
from driftarm_policies.model.features.keys import hash_texts
from driftarm_policies.model.features.quantiles import (
    CENTRE,
    FIRST_KNOT,
    FIRST_SAMPLE,
    KNOTS,
    SAMPLE_SIZE,
    SCALE,
)
from driftarm_policies.storage.tables import apply_segments, dump_table, load_segment

# Their keys overflow, which only compiled code allows.
observe, compiled_claim, compiled_find = map(numba.njit, (quantiles.observe, claim, find))


def add(table, key, amount, now):
    writing = table.writing(1)
    index, values = table.arrays()
    row, last_used = compiled_claim(index, values, writing, key, now)
    values[row, 0] += amount
    return last_used


def contents(table, keys):
    index, values = table.arrays()
    return {key: values[row, 0] for key in keys if (row := compiled_find(index, key)) != ABSENT}


def keys_of(count):
    return hash_texts([f"key{i}" for i in range(count)]).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_growing_table_holds_what_a_dict_does(seed):
    rng, table, keys = np.random.default_rng(seed), HashTable.empty(1, limit=2**16), [0, -1, *keys_of(1500)]
    sums, used = {}, {}
    for now, (i, amount) in enumerate(rng.integers(1000, size=(3000, 2)).tolist(), 1):
        assert add(table, keys[i], amount, now) == used.get(keys[i], 0)
        sums[keys[i]], used[keys[i]] = sums.get(keys[i], 0) + amount, now
    assert contents(table, keys) == sums
    assert table.count == len(sums) and len(table.table) < 2 * len(sums) and not table.is_full


def test_a_full_table_stops_growing_and_keeps_the_keys_in_use():
    table, (favourite, *keys) = HashTable.empty(1, limit=256), keys_of(3001)
    for now, key in enumerate(keys, 1):
        add(table, favourite, 1, now)
        add(table, key, now, now)
    kept = contents(table, keys)
    assert len(table.table) == 256 and table.is_full
    assert contents(table, [favourite]) == {favourite: len(keys)}
    assert set(keys[-100:]) <= set(kept) <= set(keys[-1000:])
    assert all(keys[int(value) - 1] == key for key, value in kept.items())  # none has another's value


def test_keys_that_start_at_the_last_slot_wrap_round():
    table, keys = HashTable.empty(1, limit=32), [64 * i - 1 for i in range(10)]
    for now, key in enumerate(keys, 1):
        add(table, key, now, now)
    assert contents(table, keys) == {key: now for now, key in enumerate(keys, 1)}


@pytest.mark.parametrize("limit", [64, 2**16])
def test_a_reader_of_the_stored_rows_finds_what_the_writer_does(limit):
    rng, keys = np.random.default_rng(0), keys_of(1000)
    writer, reader, layout = HashTable.empty(1, limit=limit), HashTable.empty(1, limit=limit), None
    for now in range(1, 2000):
        add(writer, keys[rng.integers(min(now, len(keys)))], now, now)
        if rng.random() < 0.05:
            layout, segments = dump_table(writer.table, layout)
            apply_segments(reader.table, layout, {c: load_segment(s, layout) for c, s in segments.items()})
            assert contents(reader, keys) == contents(writer, keys) and reader.count == writer.count


def test_a_table_made_of_rows_keeps_the_last_of_a_repeated_key_and_gives_new_keys_free_rows():
    a, b, c, *new = keys_of(6)
    keys = np.array([[a, 1], [b, 1], [0, 0], [a, 1], [c, 1]])
    table = HashTable.of(keys, np.arange(5.0)[:, None], limit=64)
    for key in new:
        add(table, key, 9, 2)
    assert contents(table, [a, b, c, 0, *new]) == {a: 3, b: 1, c: 4} | dict.fromkeys(new, 9)


def test_doubling_stores_no_row_again():
    table, (last, *keys) = HashTable.empty(1, limit=2**16), keys_of(1025)
    for key in keys:
        add(table, key, 1, 1)
    before, _ = dump_table(table.table, None)
    add(table, last, 1, 2)
    after, _ = dump_table(table.table, before)
    assert (before.length, after.length) == (1024, 2048)
    assert [span.rows for span in after.spans] == [1024, 1]


def test_first_places_are_those_of_a_list():
    keys = np.random.default_rng(0).choice(keys_of(80), 300)
    assert first_places(keys).tolist() == [keys.tolist().index(key) for key in keys]


def row_of(*batches):
    row = np.zeros(quantiles.ROW_LENGTH)
    for value in np.concatenate(batches).tolist():
        observe(row, 1, value, True)
    return row


@pytest.mark.parametrize("level", [0, 1e9])
def test_the_first_sample_is_fitted_as_numpy_fits_it_without_its_extremes(level):
    values = level + np.random.default_rng(0).gamma(3, size=SAMPLE_SIZE)
    row, trimmed = row_of(values), values.clip(*np.sort(values)[[1, -2]])
    shares = np.linspace(0, 1, KNOTS)
    knots = np.quantile(trimmed, shares, method="nearest")
    assert row[FIRST_KNOT:FIRST_SAMPLE].tolist() == knots.tolist()
    assert (row[CENTRE] - level, row[SCALE]) == approx((trimmed.mean() - level, trimmed.std()), rel=1e-5)
    points = level + np.linspace(-1, 15, 50)
    assert [quantiles.rank(row, x) for x in points] == approx(np.interp(points, knots, shares))


def test_equal_quantiles_share_their_middle_rank():
    row = row_of(np.tile([3.0, 3.0, 3.0, 4.0], SAMPLE_SIZE // 4))  # seven of the nine knots are 3
    assert [quantiles.rank(row, x) for x in (2, 3, 4, 5)] == [0, 3 / 8, 7.5 / 8, 1]


def test_a_constant_has_no_scale_and_any_other_value_is_one_deviation_away():
    row = row_of(np.full(100, 1.7e15))
    assert [quantiles.standard_score(row, x) for x in (0, 1.7e15, 1.7e15 + 1)] == [-1, 0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_the_quantiles_follow_values_that_have_moved(seed):
    rng = np.random.default_rng(seed)
    later = rng.normal(14, 1, 30_000)
    row, shares = row_of(rng.normal(10, 1, 2000), later), [0.25, 0.5, 0.75]
    assert [quantiles.rank(row, x) for x in np.quantile(later, shares)] == approx(shares, abs=0.3)
