from driftarm.learning.backlog import Entry
from driftarm.learning.batch import read_chunk
from driftarm_policies.join.lesson import Lesson
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.offers.forms import NamedChoice
from driftarm_policies.storage.codec import encoder


def test_a_block_of_silence_is_spread_among_the_rewards_and_each_kind_keeps_its_order():
    ticket = Ticket(NamedChoice("a", [], [], []), 1, 1, 0)
    entries = [Entry(b"%d" % i, encoder.encode(Lesson(ticket, 0.0, is_silent=i > 1))) for i in range(8)]
    assert [int(entry.id) for entry, _ in read_chunk(entries).to_learn] == [2, 0, 3, 4, 5, 1, 6, 7]
