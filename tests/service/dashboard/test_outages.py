"""What a browser shows while Redis or the service is in trouble."""

import re
import signal
import time

from playwright.sync_api import expect

from driftarm.worker import WATCH_SECONDS
from tests.service.dashboard.browsing import check_fit, confirmed, drawn, play, refresh, sign_in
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


def test_an_empty_redis_is_a_loss_and_not_a_first_run(visit, locked, own_redis):
    for name in ["default", "retired", *(f"shop-{i:02}" for i in range(30))]:
        locked.put(f"/bandits/{name}", json={}).raise_for_status()
    backup = locked.get("/bandits/shop-00/backup").content
    locked.delete("/bandits/retired")
    page = sign_in(visit(locked, "/dashboard", "phone"), "admin")
    expect(page.locator("#summary")).to_have_text("31 bandits")
    time.sleep(2 * WATCH_SECONDS)  # in which the worker reads the list of bandits
    own_redis.call("FLUSHALL")
    notice = page.locator("#service-states li", has_text="Data was lost")
    expect(notice).to_contain_text(re.compile("404: “shop-00”.* and 25 more.*“default”.*driftarm restore"))
    expect(page.locator("#welcome")).to_be_hidden()
    check_fit(page, "lost")
    assert "was lost when Redis" in locked.get("/dashboard/bandits/shop-01").json()["error"]["message"]

    locked.put("/bandits/shop-00/backup", content=backup).raise_for_status()
    refresh(page)
    expect(notice).to_contain_text(re.compile("404: “shop-01”.* and 24 more"))
    with confirmed(page, "Dismiss"):
        page.get_by_role("button", name="Dismiss the notice").click()
    expect(notice).to_be_hidden()
