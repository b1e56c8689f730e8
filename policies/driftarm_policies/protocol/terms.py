"""Flatten named features into terms: (name, number), (name, category) or (name, embedding)."""

from collections.abc import Iterable, Iterator
from itertools import count
from operator import itemgetter
from struct import error as PackingError
from struct import pack
from typing import TYPE_CHECKING, Any

import numpy as np

from driftarm_policies.arrays import Array
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.limits import (
    MAX_EMBEDDING_LENGTH,
    MAX_FEATURES,
    MAX_NESTING,
    MAX_NUMBER,
    MAX_TEXT_LENGTH,
    MIN_EMBEDDING_LENGTH,
)

if TYPE_CHECKING:
    Term = tuple[str, float | str | bytes]  # an embedding is packed, as little-endian doubles
else:
    Term = tuple[str, Any]  # msgspec reads tickets by this type, and takes no union of text and bytes
Terms = list[Term]


def flatten(features: dict[str, Any], where: str) -> Terms:
    """The terms of `features`, sorted by name. `where` locates them in error messages.

    Nested names are joined by dots. A long list of numbers is an embedding. In any other list, numbers are
    told apart by position (`size[0]`), and text is a set of categories under the list's own name.
    """
    terms: Terms = []
    visited = count()
    try:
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
                _collect(terms, name, value, 1, visited)
        _check_count(len(terms))
    except InvalidInput as error:
        raise InvalidInput(f"In `{where}`, {error}") from None
    terms.sort(key=_name)
    return terms


_name = itemgetter(0)


def unpacked(embedding: bytes) -> Array:
    return np.frombuffer(embedding, "<f8")


def size_of(terms: Terms) -> int:
    """How many features they count as, towards the limit on a whole request."""
    size = len(terms)
    for _, value in terms:
        if type(value) is bytes:
            size += len(value) // (8 * MIN_EMBEDDING_LENGTH) - 1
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


def merged(objects: Iterable[dict[str, Any] | None]) -> dict[str, Any] | None:
    """Personalizer's list of objects, as one. A name that several have gets the list of their values."""
    values: dict[str, list[Any]] = {}
    for features in objects:
        for name, value in without_hidden(features or {}).items():
            values.setdefault(name, []).append(value)
    return {name: each if len(each) > 1 else each[0] for name, each in values.items()} or None


def without_hidden(value: Any, depth: int = 0) -> Any:
    """`value` without the names that start with an underscore, as Personalizer and Vowpal Wabbit read it."""
    if isinstance(value, dict) and depth <= MAX_NESTING:
        return {name: without_hidden(v, depth + 1) for name, v in value.items() if not name.startswith("_")}
    if isinstance(value, list) and depth <= MAX_NESTING:
        return [without_hidden(item, depth + 1) for item in value]
    return value


def _collect(terms: Terms, name: str, value: object, depth: int, visited: Iterator[int]) -> None:
    _check_count(next(visited) // MAX_NESTING)  # or empty lists could take any time
    if len(name) > MAX_TEXT_LENGTH:
        raise InvalidInput(f"the name `{name[:40]}...` is longer than {MAX_TEXT_LENGTH} characters.")
    if isinstance(value, str):
        if len(value) > MAX_TEXT_LENGTH:
            raise InvalidInput(f"`{name}` is longer than {MAX_TEXT_LENGTH} characters.")
        terms.append((name, value))
    elif isinstance(value, bool):
        terms.append((name, "true" if value else "false"))
    elif isinstance(value, float | int):
        if not -MAX_NUMBER <= value <= MAX_NUMBER:
            raise _too_large(name)
        terms.append((name, float(value)))
    elif (
        isinstance(value, list) and len(value) >= MIN_EMBEDDING_LENGTH and {*map(type, value)} <= {float, int}
    ):
        terms.append((name, _packed(name, value)))
    elif value is not None:
        for inner_name, inner_value in _children(name, value, depth):
            _collect(terms, inner_name, inner_value, depth + 1, visited)
    _check_count(len(terms))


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


def _check_count(features: int) -> None:
    if features > MAX_FEATURES:
        raise InvalidInput(f"there are more than {MAX_FEATURES} features.")


def _children(name: str, value: object, depth: int) -> list[tuple[str, object]]:
    if depth >= MAX_NESTING:
        raise InvalidInput(f"`{name}` is nested more than {MAX_NESTING} deep.")
    if not isinstance(value, dict | list):
        raise InvalidInput(f"`{name}` is a {type(value).__name__}. Send a number or text.")
    if len(value) > MAX_FEATURES:
        raise InvalidInput(f"`{name}` has more than {MAX_FEATURES} features.")
    if isinstance(value, dict):
        return [(f"{name}.{key}", item) for key, item in value.items()]
    tags = [(name, tag) for tag in dict.fromkeys(item for item in value if isinstance(item, str))]
    return [*tags, *((f"{name}[{i}]", item) for i, item in enumerate(value) if not isinstance(item, str))]
