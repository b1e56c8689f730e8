"""Flatten named features into terms: (name, number), (name, category) or (name, embedding)."""

import re
from collections import Counter
from operator import itemgetter
from struct import error as PackingError
from struct import pack
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import (
    MAX_EMBEDDING_LENGTH,
    MAX_FEATURE_BYTES,
    MAX_FEATURES,
    MAX_NESTED_NAME_BYTES,
    MAX_NESTING,
    MAX_NUMBER,
    MAX_TEXT_LENGTH,
    MAX_VALUES,
    MIN_EMBEDDING_LENGTH,
)
from driftarm_policies.arrays import Array

if TYPE_CHECKING:
    Term = tuple[str, float | str | bytes]  # an embedding is packed, as little-endian doubles
else:
    Term = tuple[str, Any]  # msgspec reads tickets by this type, and takes no union of text and bytes
Terms = list[Term]

SHORT_EMBEDDING = 16  # numbers; the linear policies read one this short by position, under a name for each
LEAST_COUNTED = 32  # numbers of an embedding that count as a feature each, as its components cost as much
HOW_EMBEDDINGS_COUNT = (
    f"an embedding counts as its length up to {LEAST_COUNTED}, "
    f"or as one for every {MIN_EMBEDDING_LENGTH} numbers if that is more"
)
_NUMBER = re.compile(
    r" *[-+]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{0,20})?|\.[0-9]{1,20}) *"
)  # "007" is a code


class Allowance:
    """What is left of the limits that a request's context and actions share."""

    __slots__ = ("bytes", "values")

    def __init__(self) -> None:
        self.bytes, self.values = MAX_FEATURE_BYTES, MAX_VALUES

    def spend(self, terms: Terms) -> int:
        """Take the bytes of one context's or action's terms, and return their `size_of`."""
        self.bytes -= (length := len(_pack(terms)))
        size = size_of(terms) if length > 8 * MIN_EMBEDDING_LENGTH else len(terms)  # or it has no embedding
        if size > len(terms):
            for name, value in terms:
                if type(value) is bytes and len(value) <= 8 * SHORT_EMBEDDING:
                    self.bytes -= len(name.encode()) * (len(value) // 8 - 1)
        if self.bytes < 0:
            raise InvalidInput(
                f"The features take more than {MAX_FEATURE_BYTES >> 20} MiB in all, once each value has its "
                "whole dotted name. Send fewer, or shorten their names."
            )
        return size


def too_many_values() -> InvalidInput:
    return InvalidInput(
        f"the request has more than {MAX_VALUES:,} values, counting nulls, lists and objects. Send fewer."
    )


def flatten(features: dict[str, Any], where: str, allowance: Allowance | None = None) -> Terms:
    """The terms of `features`, sorted by name. `where` locates them in error messages.

    Nested names are joined by dots. A long list of numbers is an embedding. In any other list, numbers are
    told apart by position (`size[0]`), and text is a set of categories under the list's own name.
    """
    terms: Terms = []
    allowance, walk = allowance or Allowance(), None
    allowance.values -= len(features)
    try:
        if allowance.values < 0:
            raise too_many_values()
        for term in features.items():
            name, value = term
            # Most features are already terms, and a call for each would be most of a decision's cost.
            if len(name) <= MAX_TEXT_LENGTH and (
                -MAX_NUMBER <= value <= MAX_NUMBER
                if type(value) is float
                else type(value) is str and len(value) <= MAX_TEXT_LENGTH
            ):
                terms.append(term)
            else:
                walk = walk or _Walk(terms, allowance)
                walk.collect(name, value, 1)
        if (size_of(terms) if walk else len(terms)) > MAX_FEATURES:
            raise _too_many_features(terms)
    except InvalidInput as error:
        raise InvalidInput(f"In `{where}`, {error}") from None
    terms.sort(key=_name)
    return terms


_name = itemgetter(0)
_pack = msgspec.msgpack.Encoder().encode


def unpacked(embedding: bytes) -> Array:
    return np.frombuffer(embedding, "<f8")


def size_of(terms: Terms) -> int:
    """How many features they count as, towards the limits. `HOW_EMBEDDINGS_COUNT` has the rule."""
    size = len(terms)
    for _, value in terms:
        if type(value) is bytes:
            size += max(len(value) // (8 * MIN_EMBEDDING_LENGTH), min(len(value) // 8, LEAST_COUNTED)) - 1
    return size


def by_position(terms: Terms) -> list[tuple[str, float | str]]:
    """`terms`, with each embedding as separate numbers, named as those of a short list are."""
    plain: list[tuple[str, float | str]] = []
    for name, value in terms:
        if isinstance(value, bytes):
            plain += [(f"{name}[{i}]", number) for i, number in enumerate(unpacked(value).tolist())]
        else:
            plain.append((name, value))
    return sorted(plain, key=_name)


class _Walk:
    """Collects the terms of nested features. It pays for each list or object before it reads that."""

    __slots__ = ("allowance", "name_bytes", "terms")

    def __init__(self, terms: Terms, allowance: Allowance) -> None:
        self.terms, self.allowance, self.name_bytes = terms, allowance, 0

    def collect(self, name: str, value: object, depth: int) -> None:
        if len(name) > MAX_TEXT_LENGTH:
            raise InvalidInput(f"the name `{name[:40]}...` is longer than {MAX_TEXT_LENGTH} characters.")
        term: float | str | bytes
        if value is None or (depth < MAX_NESTING and not value and isinstance(value, (dict, list))):
            return None
        if isinstance(value, bool):
            term = "true" if value else "false"
        elif isinstance(value, (float, int)):
            if not -MAX_NUMBER <= value <= MAX_NUMBER:
                raise _too_large(name)
            term = float(value)
        elif isinstance(value, str):
            if len(value) > MAX_TEXT_LENGTH:
                raise InvalidInput(f"`{name}` is longer than {MAX_TEXT_LENGTH} characters.")
            term = value
        elif (
            isinstance(value, list)
            and len(value) >= MIN_EMBEDDING_LENGTH
            and {*map(type, value)} <= {float, int}
        ):
            term = _packed(name, value)
        else:
            return self._open(name, value, depth)
        self.terms.append((name, term))
        if len(self.terms) > MAX_FEATURES:
            raise _too_many_features(self.terms)
        if depth > 1:
            self.name_bytes += len(name) if name.isascii() else len(name.encode())
            if self.name_bytes > MAX_NESTED_NAME_BYTES:
                raise InvalidInput(
                    f"the dotted names take more than {MAX_NESTED_NAME_BYTES >> 20} MiB. "
                    f"Shorten those such as `{name[:40]}...`."
                )

    def _open(self, name: str, value: object, depth: int) -> None:
        if depth >= MAX_NESTING:
            raise InvalidInput(f"`{name}` is nested more than {MAX_NESTING} deep.")
        if not isinstance(value, (dict, list)):
            raise InvalidInput(f"`{name}` is a {type(value).__name__}. Send a number or text.")
        if len(value) > MAX_FEATURES:
            raise InvalidInput(f"`{name}` has more than {MAX_FEATURES} features.")
        self.allowance.values -= len(value)
        if self.allowance.values < 0:
            raise too_many_values()
        if isinstance(value, dict):
            for key, item in value.items():
                self.collect(f"{name}.{key}", item, depth + 1)
            return
        tags = set()
        for i, item in enumerate(value):
            if not isinstance(item, str):
                self.collect(f"{name}[{i}]", item, depth + 1)
            elif item not in tags:
                tags.add(item)
                self.collect(name, item, depth + 1)


def _packed(name: str, numbers: list[float]) -> bytes:
    if len(numbers) > MAX_EMBEDDING_LENGTH:
        raise InvalidInput(f"`{name}` has more than {MAX_EMBEDDING_LENGTH} numbers.")
    try:
        packed = pack(f"<{len(numbers)}d", *numbers)
    except PackingError:  # an integer beyond any float
        raise _too_large(name) from None
    if not (fits := np.abs(unpacked(packed)) <= MAX_NUMBER).all():
        raise _too_large(f"{name}[{fits.argmin()}]")
    return packed


def _too_large(name: str) -> InvalidInput:
    return InvalidInput(f"`{name}` must be a finite number of size at most {MAX_NUMBER:g}.")


def _too_many_features(terms: Terms) -> InvalidInput:
    rule = f", where {HOW_EMBEDDINGS_COUNT}" if size_of(terms) > len(terms) else ""
    return InvalidInput(f"there are more than {MAX_FEATURES} features{rule}.")


def spelled_numbers(terms: Terms) -> Terms:
    """A term for each text that spells a number, such as "84.20". Those in a set of tags are codes."""
    spelled = [(name, value) for name, value in terms if type(value) is str and _NUMBER.fullmatch(value)]
    uses = Counter(name for name, _ in terms) if spelled else {}
    return [(name, float(value)) for name, value in spelled if uses[name] == 1]
