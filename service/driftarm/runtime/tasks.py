"""Background tasks. A failure of one is always logged and counted."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context
from functools import partial
from typing import Any, TypeVar

from driftarm.runtime import metrics
from driftarm.runtime.logs import is_due
from driftarm.runtime.metrics import TaskName
from driftarm_policies.api.errors import Refusal

RESTART_SECONDS = 1

Result = TypeVar("Result")

log = logging.getLogger(__name__)


def supervise(name: TaskName, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
    """Run `work` in the background, and again whenever it fails, until it returns."""

    async def keep_running() -> None:
        while True:
            try:
                return await work()
            except Exception as error:
                _report(name, error)
                await asyncio.sleep(RESTART_SECONDS)

    return asyncio.create_task(keep_running(), name=name)


def spawn(name: TaskName, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
    """Run `work` once in the background. A refusal is an answer for whoever awaits it, and no failure."""
    task = asyncio.create_task(
        work, name=name, context=Context()
    )  # it outlives the request, and serves others
    task.add_done_callback(partial(_report_if_failed, name))
    return task


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Until they have ended, since `wait_for` drops a cancellation that comes together with a result."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.1)


def _report_if_failed(name: TaskName, task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (error := task.exception()) and not isinstance(error, Refusal):
        _report(name, error)


def _report(name: TaskName, error: BaseException) -> None:
    metrics.TASK_FAILURES.labels(name).inc()
    if is_due(name, type(error).__name__):
        log.error("The task %r failed, and will be tried again: %s", name, error, exc_info=error)
