"""The backup file.

    driftarm backup 1\\n
    frames          each a 4-byte big-endian length, then MessagePack: first the header, then the sections
    4 zero bytes
    SHA-256         of all that came before

It holds values, not Redis's own dumps, so that any server can take it.
"""

import re
from collections.abc import Iterator
from hashlib import sha256
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from driftarm.bandits.formats import FORMAT
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_PARTITIONS
from driftarm_policies.storage.codec import UnknownFormat

FILE_FORMAT = 1  # of the framing alone; the meta section has the format of the bandit inside
MAX_FRAME_BYTES = 2**30

_FIRST_LINE = re.compile(rb"driftarm backup (\d{1,9})\n")


class Header(Struct):
    bandit: str


class Section(Struct, array_like=True):
    """Some of one key's contents: a hash's fields and values, a zset's members and scores, and so on."""

    key: str
    items: list[bytes]
    partition: Annotated[int, Meta(ge=0, lt=MAX_PARTITIONS)] = 0


class Writer:
    def __init__(self) -> None:
        self._checksum = sha256()

    def start(self, header: Header) -> bytes:
        return self._add_to_checksum(b"driftarm backup %d\n" % FILE_FORMAT) + self.frame(header)

    def frame(self, content: Header | Section) -> bytes:
        packed = msgspec.msgpack.encode(content)
        return self._add_to_checksum(len(packed).to_bytes(4) + packed)

    def end(self) -> bytes:
        return self._add_to_checksum(bytes(4)) + self._checksum.digest()

    def _add_to_checksum(self, data: bytes) -> bytes:
        self._checksum.update(data)
        return data


class Reader:
    """Takes a file in pieces of any size. Nothing read may be trusted until `finish` has returned."""

    def __init__(self) -> None:
        self._buffer, self._checksum = bytearray(), sha256()
        self._started = self._ended = False
        self._header: Header | None = None
        self.meta: dict[bytes, bytes] = {}  # the bandit's meta hash

    def feed(self, data: bytes) -> Iterator[Section]:
        self._buffer += data
        if not self._started and len(self._buffer) >= 32:
            self._read_first_line()
        while self._started and not self._ended and len(self._buffer) >= 4:
            length = int.from_bytes(self._buffer[:4])
            if length > MAX_FRAME_BYTES:
                raise _damaged()
            if len(self._buffer) < 4 + length:
                break
            self._ended, packed = not length, self._take(4 + length)[4:]
            try:
                if length and self._header:
                    yield self._read_section(packed)
                elif length:
                    self._header = msgspec.msgpack.decode(packed, type=Header)
            except (msgspec.DecodeError, UnicodeError):
                raise _damaged() from None
        if self._ended and len(self._buffer) > self._checksum.digest_size:
            raise _damaged()

    def finish(self) -> Header:
        if not self._started:
            self._read_first_line()
        if not (self._ended and self._header and self._buffer == self._checksum.digest()):
            raise _damaged()
        bandit_format = self.meta.get(b"format", b"")
        if not (bandit_format.isdigit() and len(bandit_format) < 10):
            raise _damaged()
        if int(bandit_format) > FORMAT:
            raise _unknown_format("The bandit in this backup", int(bandit_format), FORMAT)
        return self._header

    def _read_section(self, packed: bytes) -> Section:
        section = msgspec.msgpack.decode(packed, type=Section)
        if section.key == "meta":
            self.meta.update(zip(section.items[::2], section.items[1::2], strict=False))
        return section

    def _read_first_line(self) -> None:
        if not (line := _FIRST_LINE.match(bytes(self._buffer[:32]))):
            raise InvalidInput("This is not a driftarm backup.", code="bad_backup")
        if int(line[1]) != FILE_FORMAT:
            raise _unknown_format("This backup", int(line[1]), FILE_FORMAT)
        self._take(line.end())
        self._started = True

    def _take(self, count: int) -> bytes:
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        self._checksum.update(data)
        return data


def _unknown_format(what: str, found: int, known: int) -> InvalidInput:
    return InvalidInput(str(UnknownFormat(what, found, known)), code="unknown_format")


def _damaged() -> InvalidInput:
    return InvalidInput("This backup is cut short or damaged. Nothing was restored.", code="bad_backup")
