"""Keys of 64 bits for names, categories and ids. Two texts in one bandit practically never share one.

A request has hundreds of short texts, and a Python call for each would cost more than the forecast. So they
reach compiled code all at once, as MessagePack, of which only arrays, text, bytes and doubles occur. No
library reads that from compiled code, and hashing each text from Python takes seven times as long. This
assumes that msgspec writes a float as a double, so its version is bounded, and a test checks that.
"""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled, inlined
from driftarm_policies.model.features.hashing import combine
from driftarm_policies.offers.terms import Terms

# MessagePack's tags. Each wider kind has its length in the next 1, 2 or 4 bytes.
SHORT_ARRAY, SHORT_TEXT, NIL, BYTES, DOUBLE, TEXT, ARRAY = 0x90, 0xA0, 0xC0, 0xC4, 0xCB, 0xD9, 0xDC
SPACE, NINE = ord(" "), ord("9")
# The first bytes, in UTF-8, of a space that does not break; and at least, of scripts without spaces.
SIGNS, WIDE = 0xC2, 0xE0

_pack = msgspec.msgpack.Encoder().encode


def hash_texts(texts: Sequence[str]) -> Indices:
    keys = np.empty(len(texts), np.int64)
    _hash_texts(_pack(texts), keys)
    return keys


def hash_terms(lists: list[Terms]) -> tuple[tuple[Indices, Array, Indices], bytearray]:
    """The keys of each term's name and category, its number or else NaN, and where each list ends.

    Also flags each list that may say more, by a text that has words or spells a number. At an embedding it
    stops, and flags them all.
    """
    count, says_more = sum(map(len, lists)), bytearray(len(lists))
    result = np.empty((count, 2), np.int64), np.empty(count), np.empty(len(lists), np.int64)
    is_whole = _hash_terms(_pack(lists), *result, says_more)
    return result, says_more if is_whole else bytearray([True]) * len(lists)


@compiled
def _hash_texts(packed: bytes, keys: Indices) -> None:
    at, _ = _header(packed, 0)
    for i in range(len(keys)):
        at, keys[i], _ = _text(packed, at)


@compiled
def _hash_terms(packed: bytes, keys: Indices, numbers: Array, ends: Indices, says_more: bytearray) -> bool:
    (at, _), i, bits = _header(packed, 0), 0, numbers.view(np.int64)
    for place in range(len(ends)):
        at, length = _header(packed, at)
        for _ in range(length):
            at, keys[i, 0], _ = _text(packed, at + 1)
            if packed[at] == DOUBLE:
                at, keys[i, 1], bits[i] = at + 9, 0, _big_endian(packed, at + 1, 8)
            elif SHORT_TEXT <= packed[at] < NIL or TEXT <= packed[at] < ARRAY:
                at, keys[i, 1], is_label = _text(packed, at)
                numbers[i] = math.nan
                says_more[place] |= not is_label
            elif BYTES <= packed[at] < BYTES + 3:
                return False
            else:
                raise ValueError("a term's value is not a number, a text or an embedding")
            i += 1
        ends[place] = i
    return True


@inlined
def _text(packed: bytes, at: int) -> tuple[int, int, bool]:
    """Where the text ends, its key (by FNV-1a, and then mixed), and whether it can only be a label."""
    at, length = _header(packed, at)
    key, is_word, has_letter = 0x6C62272E07BB0142, True, False
    for i in range(at, at + length):
        key = (key ^ int(np.int64(packed[i]))) * 0x100000001B3
        is_word = is_word and SPACE < packed[i] < WIDE and packed[i] != SIGNS
        has_letter = has_letter or packed[i] > NINE
    return at + length, combine(key, length), is_word and has_letter


@inlined
def _header(packed: bytes, at: int) -> tuple[int, int]:
    """Where the contents of an array or a text begin, and their length."""
    tag = int(np.int64(packed[at]))
    if tag < NIL:
        return at + 1, tag - (SHORT_ARRAY if tag < SHORT_TEXT else SHORT_TEXT)
    width = 1 << (tag - TEXT) if tag < ARRAY else 2 << (tag - ARRAY)
    return at + 1 + width, _big_endian(packed, at + 1, width)


@inlined
def _big_endian(packed: bytes, at: int, width: int) -> int:
    value = 0
    for i in range(at, at + width):
        value = value << 8 | int(np.int64(packed[i]))
    return value
