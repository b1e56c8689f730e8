"""Keeps a worker small, and its pauses short."""

import ctypes
import gc
import logging
import mmap
import re
import subprocess
import sys
from pathlib import Path

from driftarm_policies.local import warm_up

log = logging.getLogger(__name__)


def compile_elsewhere() -> None:
    """Fill numba's cache from another process, since compiling would leave a worker far larger."""
    if not warm_up.is_cached():
        log.info("Compiling the policies. This happens once, and takes some seconds.")
        subprocess.run([sys.executable, "-m", warm_up.__name__], check=False)


def load_compiled_loops() -> None:
    # Numba imports scipy's BLAS if it can, and no loop here calls that.
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
    warm_up.warm_up()
    if sys.platform == "linux":
        # LLVM's own code is a third of the process, and is done with. If needed, it is read in again.
        for span in re.findall(r"(?m)^(\w+)-(\w+) r-xp .*libllvmlite", Path("/proc/self/maps").read_text()):
            start, end = (int(address, 16) for address in span)
            ctypes.CDLL(None).madvise(
                ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
            )


def calm_the_collector() -> None:
    """Full collections over what start-up made would dominate the slowest requests."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
