"""Snapshots and tickets as bytes."""

from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm_policies.api.messages import Question, from_python
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.choosing import choose, probabilities
from driftarm_policies.engine.learning import Progress, Teaching, learn, restart
from driftarm_policies.engine.snapshot import Snapshot, first_snapshot
from driftarm_policies.offers.reading import read_offer
from driftarm_policies.simulation.worlds import WORLDS
from driftarm_policies.state import Table
from driftarm_policies.storage import tables
from driftarm_policies.storage.codec import UnknownFormat, encoder
from driftarm_policies.storage.records import Lesson, load_lesson
from driftarm_policies.storage.snapshots import MANIFEST, dump_snapshot, load_snapshot, prepare_update
from driftarm_policies.storage.tables import apply_segments, dump_table, load_segment
from tests.policies.kinds import KINDS, policy_of

CONFIG = BanditConfig()
POLICY = CONFIG.policy
OFFERS = [
    read_offer(from_python({"context": each.context, "actions": each.actions}, Question))
    for each in WORLDS["ads"].rounds(0, 300)
]


def teach(snapshot, offers):
    rng = np.random.default_rng(snapshot.counters.version)
    for offer in offers:
        _, ticket = choose(CONFIG, snapshot, offer, rng)
        lesson = load_lesson(encoder.encode(Lesson(ticket, float(rng.integers(3)), None, None)))
        learn(POLICY, snapshot, [Teaching(lesson.ticket, lesson.reward)], Progress())
    return snapshot


def play_of(snapshot):
    return [probabilities(CONFIG, snapshot, offer).tolist() for offer in OFFERS[::30]]


def test_copies_fed_only_changes_keep_up_and_a_whole_copy_can_be_taken_at_any_time():
    snapshot, often, seldom = (first_snapshot(POLICY, 0) for _ in range(3))
    stored, missed = {}, {}
    for start in range(0, 300, 5):
        teach(snapshot, OFFERS[start : start + 5])
        if start == 200:
            restart(POLICY, snapshot, "manual", Progress())
        whole = dump_snapshot(snapshot)
        changes = dump_snapshot(snapshot, stored.get(MANIFEST, b""))
        stored, missed = {name: data for name, data in (stored | changes).items() if data}, missed | changes
        prepare_update(often, changes, POLICY)()
        copies = [often, load_snapshot(stored, POLICY), load_snapshot(whole, POLICY)]
        if start % 35 == 0:
            prepare_update(seldom, missed, POLICY)()
            copies, missed = [*copies, seldom], {}
        assert all(play_of(copy) == play_of(snapshot) for copy in copies)


@pytest.mark.parametrize("segment_rows", [7, 1000])
@given(changes=st.lists(st.sets(st.integers(0, 99), max_size=30), min_size=1, max_size=40))
def test_the_segments_of_a_table_rebuild_it_and_stay_few_and_small(segment_rows, changes):
    table, layout, stored = Table(value=np.zeros(100)), None, {}
    follower = Table(value=np.zeros(100))
    for number, rows in enumerate(changes, 1):
        table["value"][list(rows)] = number
        table.touch(np.array(list(rows), int))
        with patch.object(tables, "SEGMENT_BYTES", 8 * segment_rows):
            layout, segments = dump_table(table, layout)
        new = {clock: load_segment(data, layout) for clock, data in segments.items()}
        stored = {span.clock: (stored | new)[span.clock] for span in layout.spans}
        apply_segments(follower, layout, new)
        assert np.array_equal(follower["value"], table["value"])
    apply_segments(copy := layout.empty_table(), layout, stored)
    assert np.array_equal(copy["value"], table["value"])
    sizes = [len(segment.rows) for segment in stored.values()]
    assert max(sizes) <= segment_rows
    assert sum(sizes) <= 3 * np.count_nonzero(table["value"]) + segment_rows


def test_a_row_is_seldom_written_again_though_each_dump_has_only_one():
    table, layout, written, most_spans = Table(value=np.zeros(1000)), None, 0, 0
    for row in range(1000):
        table.touch(row)
        layout, segments = dump_table(table, layout)
        written += sum(len(load_segment(data, layout).rows) for data in segments.values())
        most_spans = max(most_spans, len(layout.spans))
    assert written < 5 * len(table) and most_spans < 20


def test_a_missing_part_is_an_error_and_leaves_a_copy_as_it_was():
    copy = teach(first_snapshot(POLICY, 0), OFFERS[:20])
    before, parts = play_of(copy), dump_snapshot(teach(first_snapshot(POLICY, 0), OFFERS[:40]))
    for name in parts:
        with pytest.raises(msgspec.DecodeError, match="lacks its part"):
            prepare_update(copy, parts | {name: b""}, POLICY)()
    assert play_of(copy) == before


@pytest.mark.parametrize("kind", KINDS)
def test_no_stored_structure_passes_over_a_field_that_it_does_not_know(kind):
    """Otherwise a renamed field would load as its default. Structures stored as lists have no names."""
    state = type(BanditConfig.parse({"policy": policy_of(kind)}).policy.start())
    unread, lenient = [msgspec.inspect.type_info(Snapshot[state])], []
    while unread:
        node = unread.pop()
        if isinstance(node, msgspec.inspect.StructType) and not (
            node.forbid_unknown_fields or node.array_like
        ):
            lenient.append(node.cls)
        unread += [field.type for field in getattr(node, "fields", ())] + list(getattr(node, "types", ()))
        unread += [getattr(node, name) for name in ("item_type", "value_type") if hasattr(node, name)]
    assert lenient == []


def test_a_snapshot_of_another_format_is_refused():
    parts = dump_snapshot(first_snapshot(POLICY, 0))
    with pytest.raises(UnknownFormat, match="format 99"):
        load_snapshot(parts | {MANIFEST: msgspec.msgpack.encode({"format": 99})}, POLICY)
    with pytest.raises(msgspec.ValidationError, match="not been migrated"):
        load_snapshot(parts | {MANIFEST: msgspec.msgpack.encode({"format": 2})}, POLICY)
