"""A cursor has a place in each partition's log, joined by dots: `ID-OFFSET.OFFSET.OFFSET`.

A log's id is left out where it is that of the partition before.
"""

from typing import NamedTuple

CURSOR_PATTERN = r"[0-9a-f]{16}-[0-9]{1,15}(\.([0-9a-f]{16}-)?[0-9]{1,15}){0,255}"
OFFSETS = 2**50  # in one log. An entry's number is its offset, plus this for each partition before its own.


class Place(NamedTuple):
    log_id: str = ""
    offset: int = 0


def read_cursor(cursor: str | None) -> list[Place]:
    places: list[Place] = []
    for part in cursor.split(".") if cursor else ():
        log_id, _, offset = part.rpartition("-")
        places.append(Place(log_id or places[-1].log_id, int(offset)))
    return places


def write_cursor(places: list[Place]) -> str:
    before = ["", *[place.log_id for place in places]]
    return ".".join(
        f"{offset}" if log_id == last else f"{log_id}-{offset}"
        for (log_id, offset), last in zip(places, before, strict=False)
    )


def has_reached(cursor: str, end: str) -> bool:
    pairs = zip(read_cursor(cursor), read_cursor(end), strict=False)
    return all(place.offset >= last.offset for place, last in pairs)
