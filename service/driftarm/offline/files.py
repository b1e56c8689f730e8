"""Opening files, and the database that reads the tabular ones."""

import atexit
import gzip
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO, cast

import duckdb


def open_file(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def database() -> duckdb.DuckDBPyConnection:
    """It spills to a temporary folder, so a file of any length takes little memory."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return duckdb.connect(config={"memory_limit": "200MB", "threads": 1, "temp_directory": folder})
