import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm_policies.model.features.keys import hash_terms, hash_texts
from driftarm_policies.model.features.text import readable_texts
from driftarm_policies.offers.terms import spelled_numbers

# The lengths at which MessagePack changes a header's width.
TEXTS = st.text(max_size=40) | st.sampled_from([31, 32, 255, 256, 70_000]).map(lambda length: "x" * length)
TERMS = st.lists(st.tuples(TEXTS, TEXTS | st.floats(allow_nan=False)), max_size=20)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(TERMS, max_size=20))
def test_terms_are_read_as_they_were_packed(lists):
    (keys, numbers, ends), says_more = hash_terms(lists)
    terms = [term for terms in lists for term in terms]

    assert ends.tolist() == [sum(map(len, lists[: i + 1])) for i in range(len(lists))]
    for plain in [each for each, flag in zip(lists, says_more, strict=True) if not flag]:
        assert not readable_texts(plain) and not any(spelled_numbers([term]) for term in plain)
    for (name, value), (name_key, value_key), number in zip(terms, keys, numbers, strict=True):
        assert name_key == hash_texts([name])[0]
        if isinstance(value, str):
            assert math.isnan(number) and value_key == hash_texts([value])[0]
        else:
            assert number == value


@pytest.mark.parametrize(
    "value", [1.5, "mobile", "sku-12", "München", "84.20", "a b", "a\tb", "a\xa0b", "新作映画"]
)
def test_only_what_may_say_more_than_a_category_is_read_again(value):
    _, says_more = hash_terms([[("y", "label")], [("x", value)], [("y", "label")]])
    assert list(says_more) == [False, value not in (1.5, "mobile", "sku-12", "München"), False]


def test_similar_texts_have_different_keys_that_spread_evenly():
    keys = hash_texts([f"sku{i}" for i in range(100_000)])

    assert len(set(keys.tolist())) == 100_000
    # Random keys would leave e^-1.53 of these 65,536 rows empty.
    assert len(set((keys & 0xFFFF).tolist())) == pytest.approx(65_536 * (1 - math.exp(-1.526)), rel=0.01)


def test_a_value_that_no_request_can_have_is_refused():
    with pytest.raises(ValueError, match="not a number, a text or an embedding"):
        hash_terms([[("age", None)]])
