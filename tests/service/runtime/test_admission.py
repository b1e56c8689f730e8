"""A worker that is busy, while Redis is healthy."""

import asyncio
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from driftarm.redis.stopwatch import Stopwatch
from driftarm.runtime.admission import BURST, MOST_IN_A_TURN, TURN_SECONDS, Admission, pace_of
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


def turns_of(redis_options, requests, max_in_flight=10_000):
    """The bandit and the length of each turn, and the codes of the refusals."""

    async def flood():
        settings = worker_settings(redis_options).model_copy(update={"max_in_flight": max_in_flight})
        admission, turns = Admission(settings), []

        async def serve(turn):
            turns.append((turn[0].bandit, len(turn)))
            for each in turn:
                each.answer.set_result(None)

        async def ask(bandit, body):
            await admission.submit(bandit, body, serve)

        results = await asyncio.gather(*[ask(*each) for each in requests], return_exceptions=True)
        return turns, Counter(each.code for each in results if each)

    return asyncio.run(flood())


def test_a_flood_is_shed_and_a_quiet_bandit_does_not_wait_behind_it(redis_options):
    turns, shed = turns_of(redis_options, [("busy", b"{}")] * 500 + [("quiet", b"{}")], max_in_flight=300)
    assert turns == [("quiet", 1), ("busy", MOST_IN_A_TURN), ("busy", MOST_IN_A_TURN), ("busy", 35)]
    assert shed == {"overloaded": 501 - BURST - 100}


def test_requests_that_have_been_slow_get_shorter_turns(redis_options):
    for _ in range(20):
        pace_of("slow").note(2, 0.4 * TURN_SECONDS)
    assert turns_of(redis_options, [("slow", b"{}")] * 7)[0] == [("slow", 3), ("slow", 3), ("slow", 1)]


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
