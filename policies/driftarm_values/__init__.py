"""Python's own values as the plain ones that a request is made of, for `Bandit` and the client alike.

It is a package of its own, since the client must not load the policies. It knows the types of numpy and
pandas by what they do, so as to import neither.
"""

from collections.abc import Mapping, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any
from uuid import UUID

_FEATURES = ("context", "features")


def to_plain(value: Any, *, is_feature: bool = False) -> Any:
    """What JSON can carry. A value of an unknown type stays as it is, for the encoder to refuse by name."""
    kind = type(value)
    if value is None or kind is str or kind is int or kind is bool:
        return value
    if kind is float:
        return value if value == value else None
    if isinstance(value, dict | Mapping):
        return {
            to_plain(name): to_plain(item, is_feature=is_feature or name in _FEATURES)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple | Set):
        if {*map(type, value)} <= {float, int}:
            return list(value)  # a NaN stays, to be refused: with a gap, it would no longer be an embedding
        return [to_plain(item, is_feature=is_feature) for item in value]
    if isinstance(value, date):
        return _time(value, is_feature) if value == value else None  # pandas' NaT is a datetime
    simpler = _simpler(value)
    return value if simpler is value else to_plain(simpler, is_feature=is_feature)


def to_reward(value: Any) -> Any:
    """True is 1 as a reward, though as a feature it is a category."""
    plain = to_setting(value)
    return float(plain) if isinstance(plain, bool) else plain


def to_setting(value: Any) -> Any:
    """For where null has a meaning, such as no limit. A NaN becomes text there, and so is refused."""
    if isinstance(value, Mapping):
        return {name: to_setting(item) for name, item in value.items()}
    plain = to_plain(value)
    return "NaN" if plain is None and value is not None else plain


def _time(value: date, is_feature: bool) -> float | str:
    """A feature is seconds since 1970, as it is when read from a CSV file. There, too, no zone means UTC."""
    if not is_feature:
        return value.isoformat()
    moment = value if isinstance(value, datetime) else datetime.combine(value, time.min)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _simpler(value: Any) -> Any:
    if hasattr(value, "to_dict") and all(isinstance(name, str) for name in value.to_dict()):
        return value.to_dict()  # a row of a data frame; a column is numbered, and becomes a list
    if (code := getattr(getattr(value, "dtype", None), "char", None)) in ("M", "m"):
        # In nanoseconds, numpy's times and durations would become bare integers.
        return value.astype(f"{code}8[us]").tolist()
    match value:
        case Enum():
            return value.value
        case Decimal() if value.is_nan():
            return None
        case Decimal():
            return int(value) if value.as_tuple().exponent == 0 else float(value)  # a whole one may be a key
        case Integral():
            return int(value)
        case Real():
            return float(value)
        case timedelta():
            return value.total_seconds()
        case str() | UUID() | time():
            return str(value)
    if type(value).__name__ == "NAType":
        return None
    return value.tolist() if hasattr(value, "tolist") else value
