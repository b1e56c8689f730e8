"""A bandit's figures and charts, in a browser."""

import re
import time

import pytest
from playwright.sync_api import expect

from driftarm.redis.keys import key
from tests.service.dashboard.browsing import (
    MARKUP,
    SCREENS,
    chart,
    check_fit,
    confirmed,
    drawn,
    look_up,
    play,
    refresh,
)
from tests.service.history import DAY, HOUR, make_week, past, run
from tests.support import eventually


def test_events_and_delays_are_shown_and_their_names_stay_text(visit, service, new_bandit, redis_options):
    service.delete(f"/bandits/{(name := new_bandit())}")
    events = {"click": {"worth": 0.1}, "order": {}, MARKUP: {"worth": 0}, "w" * 64: {"worth": -1}}

    async def sell():
        async with past(
            redis_options, name, {"rewards": {"window_seconds": 7 * DAY, "events": events}}
        ) as shop:
            made = []
            for hours in range(20, -1, -1):
                shop.go(hours * HOUR)
                made.append(await shop.decide([{"actions": [{"id": "a"}, {"id": "b"}]}] * 20))
                for age, earlier in enumerate(made[:-5:-1]):
                    await shop.reward(earlier[age : age + 1], [1], event="click")
            await shop.reward(made[0][:1], [0.2], event="order")  # so small that the clicks still lead
            await shop.reward(made[0][:1], [7], event=MARKUP)
            return made[0][0]["id"]

    bought = run(sell())
    for screen in SCREENS:
        page = drawn(visit(service, f"/dashboard?bandit={name}&span=1d", screen))
        expect(page.locator("#title .pill")).to_have_text("Learning")
        expect(page.locator("#events .name")).to_have_text(list(events))
        expect(page.locator("#events tbody tr").first).to_contain_text("worth 0.118.6%78")
        expect(page.locator("#events tbody tr").nth(1)).to_contain_text("0.24%")
        expect(page.locator("#delays tbody tr").last).to_have_text("97%3 hours")
        expect(page.locator("#delays")).to_contain_text("The rest earn 0. The window is 7 days.")
        look_up(page, bought)
        expect(page.locator("#found dt:text-is('Outcome') + dd")).to_contain_text(f"order 0.2, {MARKUP} 7")
        assert page.locator("img, a[href='/x']").count() == 0
        check_fit(page, "events")


def test_colours_keep_to_their_actions_and_the_rest_are_other(visit, service, store, new_bandit):
    name = new_bandit()
    for i in range(12):
        play(service, name, f"old-{i:02}", 25 + (i == 0))
        eventually(lambda: not store.exists(key(name, "recent")))  # or a busy learner sees only the latest
    page = drawn(visit(service, f"/dashboard?bandit={name}"))
    swatch = page.locator("#actions .swatch", has_text="old-00")
    colour = swatch.get_attribute("style")
    for _ in range(21):
        play(service, name, "new", 43)
    refresh(page)
    expect(page.locator("#actions tbody tr").first).to_contain_text("new75%903")
    expect(page.locator("#actions tbody tr").last).to_contain_text("other actions")
    colours = [each.get_attribute("style") for each in page.locator("#actions .swatch").all()]
    assert swatch.get_attribute("style") == colour and len(set(colours)) == len(colours)


def test_a_bad_day_is_flagged_and_set_against_the_baseline_and_the_day_before(
    visit, service, new_bandit, redis_options
):
    service.delete(f"/bandits/{(name := new_bandit())}")
    offer = {"actions": [{"id": "old"}, {"id": "new"}], "baseline": "old"}

    async def sell():
        async with past(redis_options, name, {"rollout": {"share": 0.5}}) as shop:
            for hours in range(141, 0, -4):
                shop.go(hours * HOUR)
                made, worth = await shop.decide([offer] * 30), 0.4 if hours < 24 else 1
                await shop.reward(made, [worth * (1.5 if each["action"] == "new" else 1) for each in made])

    run(sell())
    page = drawn(visit(service, f"/dashboard?bandit={name}&span=1d"))
    expect(page.locator("#title .pill")).to_have_text("A bad day")
    sentence = r"In the last 24 hours, the policy earned (\d+)% more than the baseline .* was [56]\d% lower"
    expect(page.locator("#headline")).to_have_text(re.compile(sentence))
    gain = int(re.match(sentence, page.locator("#headline").text_content())[1])
    policy, baseline = (float(each) for each in page.locator("#figures .value").all_text_contents()[3:5])
    assert (baseline, policy / baseline) == pytest.approx((0.4, 1 + gain / 100), abs=0.03)
    check_fit(page, "bad-day")
    page.get_by_role("link", name="7 days").click()
    expect(page.locator("#headline")).to_contain_text("too few rewards to compare it with the 7 days before")
    with confirmed(page, "Reset lift"):
        page.get_by_role("button", name="Reset lift").click()
    expect(page.locator("#verdict")).to_contain_text("no decision with a baseline has been counted")


def test_a_week_has_its_gap_and_its_marks_on_an_axis_that_ends_now(visit, service, new_bandit, redis_options):
    name = new_bandit()
    service.delete(f"/bandits/{name}")
    times = make_week(redis_options, name)
    for screen in SCREENS:
        page = drawn(visit(service, f"/dashboard?bandit={name}&span=7d", screen))
        expect(page.locator("#verdict")).to_contain_text("more than the baseline")
        expect(page.locator("#figures .value").first).to_have_text("2,860")
        expect(page.locator("#reward .legend li")).to_have_text(["Policy", "Baseline"])
        # Both lines are broken at the gap. By chance, a step may also lack the smaller group.
        expect(page.locator("#reward .js-line").nth(3)).to_be_attached()
        breaks = (
            "chart.data.filter(line => line.line)"
            ".map(({x, y}) => x.filter((_, i) => y[i] === null).map(at => new Date(at) / 1000))"
        )
        for line in chart(page, "reward", breaks):
            assert len(line) < 4 and any(3 * DAY < time.time() - at < 4 * DAY for at in line)
        expect(page.locator("#lift .js-fill")).to_be_visible()
        check_fit(page, "week")
    start, end = chart(page, "reward", "chart.layout.xaxis.range.map(time => new Date(time) / 1000)")
    assert (end, end - start) == (pytest.approx(time.time(), abs=60), pytest.approx(7 * DAY, rel=0.02))
    marks = chart(page, "reward", "chart.layout.shapes.map(shape => new Date(shape.x0) / 1000)")
    assert all(pytest.approx(each, abs=60) in marks for each in times.values())
    expect(page.locator("#marks")).to_contain_text("rollout.share from 0.2 to 0.5")

    page.get_by_role("link", name="24 hours").click()
    expect(page.locator("#span-title")).to_have_text("The last 24 hours")
    assert page.url.endswith(f"?bandit={name}&span=1d")
    assert 460 <= int(page.locator("#figures .value").first.text_content()) <= 500

    page.locator("#reward").scroll_into_view_if_needed()
    box, before = page.locator("#reward .chart").bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, rise in [("touchStart", 0), ("touchMove", 40), ("touchMove", 80), ("touchMove", 120)]:
        finger = {"x": 200, "y": box["y"] + 140 - rise}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    eventually(lambda: page.evaluate("scrollY") > before + 50)


def test_a_price_is_shown_without_its_rounding_error_and_an_id_as_it_is(visit, service, new_bandit):
    name, price = new_bandit({"policy": {"kind": "corral"}, "rollout": {"share": 0}}), 38.74999999999999
    offer = {"action_set": {"kind": "interval", "low": 30, "high": 40}, "baseline": price}
    assert service.decide(name, None, **offer)["action"] == price
    eventually(lambda: service.get(f"/dashboard/bandits/{name}").json()["actions"])
    page = drawn(visit(service, f"/dashboard?bandit={name}"))
    expect(page.locator("#actions td:first-child")).to_have_text(["38.75"])
    expect(page.locator("#shares .legend li")).to_have_text(["38.75"])
    named = "import('./dashboard/static/format.js').then(({actionName}) => ids.map(actionName))"
    ids = ["1.10", "007", "12345678901234567890", "2026.123456789012"]
    assert page.evaluate(f"ids => {named}", ids) == ids


def test_an_amount_of_any_size_is_written_short(visit, service):
    written = "values => import('./dashboard/static/format.js').then(({amount}) => values.map(amount))"
    shown = visit(service, "/dashboard").evaluate(written, [0, 1.0234e-7, -2e-5, 0.000123, 4_996, 1.5e9])
    assert shown == ["0", "1.02E-7", "-2E-5", "0.000123", "5,000", "1.5B"]
