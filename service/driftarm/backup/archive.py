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

import msgspec
from msgspec import Struct

from driftarm.store.staging import Part
from driftarm_policies.protocol.errors import InvalidInput

FORMAT = 1
MAX_FRAME_BYTES = 2**30

_FIRST_LINE = re.compile(rb"driftarm backup (\d{1,9})\n")


class Header(Struct):
    bandit: str


class Section(Struct, array_like=True):
    """Some of one key's contents: a hash's fields and values, a zset's members and scores, and so on."""

    part: Part
    items: list[bytes]


class Writer:
    def __init__(self) -> None:
        self._checksum = sha256()

    def start(self, header: Header) -> bytes:
        return self._summed(b"driftarm backup %d\n" % FORMAT) + self.frame(header)

    def frame(self, content: Header | Section) -> bytes:
        packed = msgspec.msgpack.encode(content)
        return self._summed(len(packed).to_bytes(4) + packed)

    def end(self) -> bytes:
        return self._summed(bytes(4)) + self._checksum.digest()

    def _summed(self, data: bytes) -> bytes:
        self._checksum.update(data)
        return data


class Reader:
    """Takes a file in pieces of any size. Nothing read may be trusted until `finish` has returned."""

    def __init__(self) -> None:
        self._buffer, self._checksum = bytearray(), sha256()
        self._started = self._ended = False
        self._header: Header | None = None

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
                    yield msgspec.msgpack.decode(packed, type=Section)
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
        return self._header

    def _read_first_line(self) -> None:
        if not (line := _FIRST_LINE.match(bytes(self._buffer[:32]))):
            raise InvalidInput("This is not a driftarm backup.", code="bad_backup")
        if int(line[1]) != FORMAT:
            raise InvalidInput(
                f"This backup has format {int(line[1])}, and this release reads {FORMAT}. Upgrade driftarm.",
                code="unknown_format",
            )
        self._take(line.end())
        self._started = True

    def _take(self, count: int) -> bytes:
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        self._checksum.update(data)
        return data


def _damaged() -> InvalidInput:
    return InvalidInput("This backup is cut short or damaged. Nothing was restored.", code="bad_backup")
