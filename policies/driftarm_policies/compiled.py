"""Compilation of the few loops that run for every decision, where numpy's cost per call would dominate."""

import os
import re
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rf"^from {_PACKAGE.name}\.([\w.]+) import", re.MULTILINE)


def compiled(function: Function) -> Function:
    """Compile on first use, and cache the result on disk."""
    # Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
    options: dict[str, Any] = {"cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder(Path(function.__code__.co_filename)))
    try:
        return cast(Function, numba.njit(**options)(function))
    finally:
        config.CACHE_DIR = usual


@cache
def cache_folder(source: Path) -> Path:
    """Where the loops of one source file are cached.

    Numba notices edits to a loop's own file only, though it also compiles in the loops and constants that
    the file imports. So the folder is named after the state of all those files.
    """
    files, unread = set(), [source]
    while unread:
        if (file := unread.pop()) not in files:
            files.add(file)
            unread += _imports(file)
    stamps = sorted((str(file), file.stat().st_mtime_ns) for file in files)
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("driftarm") / "compiled")
    return root / blake2b(repr(stamps).encode(), digest_size=8).hexdigest()


@cache
def _imports(source: Path) -> list[Path]:
    """The files of this package that `source` imports from."""
    modules = [_PACKAGE.joinpath(*name.split(".")) for name in _IMPORT.findall(source.read_text("utf-8"))]
    return [module / "__init__.py" if module.is_dir() else module.with_suffix(".py") for module in modules]
