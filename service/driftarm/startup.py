"""Work that is done once at start-up, so that no request has to wait for it."""

import gc
import logging
from contextlib import AbstractContextManager, nullcontext

from driftarm_policies.jit import locator
from driftarm_policies.local import warm_up

log = logging.getLogger(__name__)


def compiling() -> AbstractContextManager[None]:
    """Compile the policies' loops while the block runs, so that the workers only have to load them."""
    if not locator.ROOT:
        log.warning(
            "No cache can be written, so each worker compiles the policies at every start, which takes about "
            "half a minute. Set NUMBA_CACHE_DIR to a folder that can be written."
        )
    elif not warm_up.is_cached():
        log.info("Compiling the policies. This happens once, and takes about 20 seconds on two cores.")
        return warm_up.filling_cache()
    return nullcontext()


def tune_garbage_collector() -> None:
    """A collection holds up every request, for about a millisecond for each thousand objects that it scans.

    So the objects made so far are exempt, young collections are kept small, and full ones are rare.
    """
    gc.freeze()
    gc.set_threshold(20_000, 1, 2_000)
