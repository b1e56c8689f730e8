"""Opening files, and the database that reads and writes Parquet."""

import atexit
import gzip
import shutil
import tempfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, cast

import duckdb

from driftarm.runtime.errors import CommandError

MAX_LINE_BYTES = 16 * 2**20


def open_file(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def numbered_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, with their line ends."""
    with _whole_gzip(path), open_file(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise CommandError(f"{path}, line {number}: it is over {MAX_LINE_BYTES >> 20} MiB.")
            if content := line.removeprefix(BOM_UTF8).lstrip():
                yield number, content


def text_lines(path: Path, encoding: str) -> Iterator[str]:
    """Each line with its end, whichever kind that is, and without a byte-order mark."""
    advice = "Save it as CSV in UTF-8, or pass --encoding. Excel often writes cp1252, or utf-16."
    try:
        with _whole_gzip(path), open_file(path) as raw, TextIOWrapper(raw, encoding, newline="") as file:
            for line in file:
                if "\0" in line:
                    raise CommandError(f"{path} has NUL bytes, as UTF-16 and workbooks do. {advice}")
                yield line.removeprefix("\ufeff")
    except LookupError:
        raise CommandError(f"--encoding {encoding!r} is not a name like cp1252 or utf-16.") from None
    except UnicodeError as error:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            around = error.object[max(error.start - 20, 0) : error.end + 20]
            near = f", near {around.decode(errors='replace')!r}"
        raise CommandError(f"{path} is not {encoding} text{near}. {advice}") from None


def database() -> duckdb.DuckDBPyConnection:
    """It spills to a temporary folder, so a file of any length takes little memory."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return duckdb.connect(config={"memory_limit": "200MB", "threads": 1, "temp_directory": folder})


@contextmanager
def _whole_gzip(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise CommandError(f"{path} is not a whole gzip file. {error}") from None
