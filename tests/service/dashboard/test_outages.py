"""What a browser shows while Redis or the service is in trouble."""

import re
import signal

from playwright.sync_api import expect

from tests.service.dashboard.browsing import check_fit, drawn, play, refresh, sign_in
from tests.support import eventually


def test_a_banner_stays_with_the_cause_and_the_age_of_the_figures(visit, locked, own_redis):
    locked.put("/bandits/shop", json={})
    play(locked, "shop", "a", 3, reward=1)
    page = drawn(sign_in(visit(locked, "/dashboard?bandit=shop", "phone"), "reader"))
    banner = page.locator("#banner")
    page.route("**/dashboard/bandits/*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    refresh(page)
    expect(banner).to_contain_text(re.compile(r"proxy.*502.*figures are \d+ seconds? old"))
    page.locator("#features").scroll_into_view_if_needed()
    expect(banner).to_be_in_viewport()
    check_fit(page, "banner")
    page.unroute_all()

    own_redis.kill()
    try:
        refresh(page)
        expect(banner).to_contain_text(re.compile("Redis.*still decide.*not recorded.*Rewards are refused"))
        expect(page.locator("body")).not_to_contain_text("Send this again")
        assert (
            locked.decide("shop")["recorded"] is False and locked.reward("shop", "any", 1).status_code == 503
        )
        check_fit(page, "outage")
    finally:
        own_redis.start()
    eventually(lambda: locked.answers("/dashboard/bandits"))
    refresh(page)
    expect(banner).to_be_hidden()

    # The page's patience is cut short, so that the test need not wait it out.
    page.evaluate(
        "{const real = AbortSignal.timeout; AbortSignal.timeout = () => real.call(AbortSignal, 200)}; 0"
    )
    locked.process.send_signal(signal.SIGSTOP)
    try:
        refresh(page)
        expect(banner).to_contain_text(re.compile("has not answered.*they get no decisions"))
    finally:
        locked.process.send_signal(signal.SIGCONT)
    expect(page.locator("#figures .value").first).to_have_text("3")


def test_a_full_redis_is_not_shown_as_learning(visit, locked, own_redis):
    locked.put("/bandits/shop", json={})
    play(locked, "shop", "a", 3, reward=1)
    own_redis.call("CONFIG", "SET", "maxmemory", 1)
    try:
        page = sign_in(visit(locked, "/dashboard"), "reader")
        expect(page.locator("#service-states .error")).to_contain_text("Redis")
        expect(page.locator(".row .pill")).to_have_class("pill error")
        check_fit(page, "full")
    finally:
        own_redis.call("CONFIG", "SET", "maxmemory", 0)
