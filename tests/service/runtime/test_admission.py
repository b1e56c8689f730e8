"""A worker that is busy, while Redis is healthy."""

import asyncio
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from driftarm.redis.stopwatch import Stopwatch
from driftarm.runtime.admission import BURST, MOST_AHEAD, Admission
from driftarm.runtime.yielding import let_others_run
from tests.clocked import worker_settings
from tests.support import serving


def test_the_stopwatch_does_not_count_the_time_in_which_a_reply_lies_unread():
    async def wait_while_computing():
        stopwatch, loop = Stopwatch(), asyncio.get_running_loop()

        async def reply():
            for _ in range(6):
                await asyncio.sleep(0)
                time.sleep(0.05)  # noqa: ASYNC251
            return "reply"

        answered = await stopwatch.wait(loop.create_task(reply()), deadline=0.05)

        async def keep_calling():
            while True:
                stopwatch.allow_for(1_000)
                await asyncio.sleep(0.001)

        calling = loop.create_task(keep_calling())
        [never] = await asyncio.gather(stopwatch.wait(loop.create_future(), 0.1), return_exceptions=True)
        calling.cancel()
        return answered, type(never)

    assert asyncio.run(asyncio.wait_for(wait_while_computing(), 20)) == ("reply", TimeoutError)


def test_a_flood_is_shed_and_a_quiet_bandit_goes_ahead_of_it(redis_options):
    async def flood():
        admission, admitted = (
            Admission(worker_settings(redis_options).model_copy(update={"max_in_flight": 297})),
            [],
        )

        async def ask(bandit):
            await admission.admit(bandit)
            admitted.append(bandit)

        results = await asyncio.gather(*map(ask, [*["busy"] * 500, "quiet"]), return_exceptions=True)
        return admitted, Counter(each.code for each in results if each)

    admitted, shed = asyncio.run(flood())
    assert admitted.index("quiet") == BURST + 1
    assert (len(admitted), shed) == (BURST + 100, {"overloaded": 501 - BURST - 100})


def test_a_bandit_with_no_queue_does_not_wait_for_a_turn(redis_options):
    async def flood():
        admission, events = Admission(worker_settings(redis_options)), []
        busy = asyncio.gather(*map(admission.admit, ["busy"] * 2 * BURST))
        await let_others_run()
        assert admission.is_queueing()
        asyncio.get_running_loop().call_soon(events.append, "waited")
        for _ in range(MOST_AHEAD + 1):
            await admission.admit("quiet")
            events.append("admitted")
        await busy
        return events

    assert asyncio.run(flood()) == ["admitted"] * MOST_AHEAD + ["waited", "admitted"]


def test_large_requests_to_one_bandit_cost_another_nothing(redis_options, new_bandit):
    busy, quiet, stop = new_bandit(), new_bandit(), threading.Event()
    large = [{"id": f"{i}", "features": {f"f{j}": i * j for j in range(20)}} for i in range(2_000)]
    many = [{"id": f"{i}"} for i in range(50)]
    with serving(*redis_options, DRIFTARM_DECIDE_TIMEOUT_MS="100") as service, ThreadPoolExecutor(4) as pool:
        first = [service.decide(quiet, many, sticky=key)["action"] for key in range(8)]

        def keep_busy():
            while not stop.is_set():
                service.decide(busy, large)

        callers = [pool.submit(keep_busy) for _ in range(4)]
        try:
            again = [service.decide(quiet, many, sticky=key) for key in range(8)]
        finally:
            stop.set()
        assert not any(caller.exception() for caller in callers)
    assert [(each["action"], each["recorded"]) for each in again] == [(each, True) for each in first]
