"""Opening files, and the database that reads the tabular ones."""

import atexit
import gzip
import shutil
import tempfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

import duckdb

from driftarm.errors import CommandError

MAX_LINE_BYTES = 16 * 2**20


def open_file(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def numbered_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank."""
    try:
        with open_file(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
                if len(line) == MAX_LINE_BYTES:
                    raise CommandError(f"{path}, line {number}: it is over {MAX_LINE_BYTES >> 20} MiB.")
                if content := line.removeprefix(BOM_UTF8).strip():
                    yield number, content
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise CommandError(f"{path} is not a whole gzip file. {error}") from None


def database() -> duckdb.DuckDBPyConnection:
    """It spills to a temporary folder, so a file of any length takes little memory."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return duckdb.connect(config={"memory_limit": "200MB", "threads": 1, "temp_directory": folder})
