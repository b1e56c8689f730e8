"""Dates as people write them. Where the order of the day, the month and the year is open, none is assumed."""

import re
from datetime import datetime
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from driftarm_policies.api.errors import InvalidInput

DateOrder = Literal["dmy", "mdy", "ymd"]
Readings = dict[DateOrder, datetime]

ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: str(month) for month, name in enumerate(_NAMES.split(), 1) for end in (3, 4, None)}
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?(?P<day>{_PART}[-/.,\s]+{_PART}[-/.,\s]+{_PART})"
    r"(?:(?:T|,?\s+)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?P<half>[AP]M)?"
    r"\s*(?:(?:UTC|GMT)?(?P<offset>Z|[-+]\d\d(?::?\d\d)?)|(?P<zone>[a-z/_]+))?)?",
    re.IGNORECASE,
)
# Versions and sizes, such as 1.2.10 and 10 12 14, are not written as these are.
_IN_NUMBERS = re.compile(r"\d+([-/])\d+\1\d+|\d\d?[. ] ?\d\d?[. ] ?\d{4}|(\d\d){1,2}\.\d\d\.\d\d")


def readings(text: str) -> Readings:
    """The moment in each order that gives one. It has a zone only if the text names one."""
    if not (found := _DATE.fullmatch(text)):
        return {}
    parts = [part.lower() for part in found.group(2, 3, 4)]
    if all(map(str.isdigit, parts)) and not _IN_NUMBERS.fullmatch(found["day"]):
        return {}
    named = "mdy" if parts[0] in _MONTHS else "dmy" if parts[1] in _MONTHS else None
    if evident := "ymd" if len(parts[0]) == 4 and parts[0].isdigit() else named:
        moment = _moment(found, *(parts[evident.index(each)] for each in "ymd"))
        return dict.fromkeys(ORDERS, moment) if moment else {}
    moments = {order: _moment(found, *(parts[order.index(each)] for each in "ymd")) for order in ORDERS}
    return {order: moment for order, moment in moments.items() if moment}


def _moment(found: re.Match[str], year: str, month: str, day: str) -> datetime | None:
    if len(year) == 2:
        year = ("20" if year < "69" else "19") + year  # as POSIX has it
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].upper() == "PM")
    clock = f"{hour:02}{found['rest'] or ':00'}{(found['offset'] or '').upper()}"
    try:
        moment = datetime.fromisoformat(f"{year}-{_MONTHS.get(month, month):0>2}-{day:0>2}T{clock}")
        return moment.replace(tzinfo=ZoneInfo(found["zone"])) if found["zone"] else moment
    except (ValueError, LookupError, OSError):
        return None


class Orders:
    """The orders that fit all of some dates, since one such as 31/01/2027 rules the others out."""

    def __init__(self, stated: DateOrder | None) -> None:
        self._stated, self._left = stated, [stated] if stated else list(ORDERS)
        self._shown_by = ""

    def see(self, text: str, found: Readings) -> None:
        if 0 < len(left := [order for order in self._left if order in found]) < len(self._left):
            self._left, self._shown_by = left, text

    def choose(self, column: str, text: str, found: Readings) -> datetime:
        """Once every date has been seen, the one moment that `text` can be."""
        moments = {order: found[order] for order in self._left if order in found}
        if len({*moments.values()}) == 1:
            return next(iter(moments.values()))
        if moments:
            options = " or ".join(f"--date-order {each} for {at:%Y-%m-%d}" for each, at in moments.items())
            raise InvalidInput(f"`{column}` is {text!r}, which could be more than one date. Pass {options}.")
        other = f"--date-order {self._stated}" if self._stated else repr(self._shown_by)
        raise InvalidInput(f"`{column}` is {text!r}, but {other} has the day and month the other way round.")
