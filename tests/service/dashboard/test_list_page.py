"""The list of bandits, in a browser."""

import re

from playwright.sync_api import expect

from tests.service.dashboard.browsing import MARKUP, SCREENS, check_fit, drawn, mistype_rewards, play, sign_in


def test_of_200_bandits_the_one_in_trouble_is_first_and_its_warning_stays_selected(visit, locked):
    locked.delete("/bandits/default")
    for i in range(200):
        locked.put(f"/bandits/shop-{i:03}", json={}).raise_for_status()
    play(locked, "shop-150", "a", 25)
    mistype_rewards(locked, "shop-150")
    for screen in SCREENS:
        page = sign_in(visit(locked, "/dashboard/", screen), "reader")
        expect(page.locator("#summary")).to_have_text("200 bandits, 1 in trouble")
        expect(page.locator(".row a").first).to_have_text("shop-150")
        page.get_by_label("Search").fill("SHOP-15")
        expect(page.locator(".row a")).to_have_text([f"shop-15{i}" for i in range(10)])
        check_fit(page, "list")
    page.get_by_role("link", name="shop-150").click()
    warning = drawn(page).locator("#states .warning span", has_text="25").first
    warning.select_text()
    selected = page.evaluate("getSelection().toString()")
    mistype_rewards(locked, "shop-150")
    expect(page.locator("#figures")).to_contain_text("50 rewards refused")
    assert page.evaluate("getSelection().toString()") == selected != ""


def test_focus_stays_on_its_bandit_as_the_rows_move(visit, locked):
    locked.delete("/bandits/default")
    for name in "abc":
        locked.put(f"/bandits/{name}", json={}).raise_for_status()
    page = sign_in(visit(locked, "/dashboard"), "reader")
    page.get_by_role("link", name="c", exact=True).focus()
    for troubled, order in [("c", "cab"), ("b", "bca")]:
        mistype_rewards(locked, troubled)
        expect(page.locator(".row a")).to_have_text(list(order))
        expect(page.locator(":focus")).to_have_text("c")


def test_a_bandit_with_no_baseline_shows_its_reward_and_its_top_action(visit, locked):
    for name in ("storefront", "checkout"):
        locked.put(f"/bandits/{name}", json={}).raise_for_status()
    for action, times, reward in [("hats", 10, 0), (MARKUP, 30, 1)]:
        play(locked, "storefront", action, times, reward)
    locked.reward("checkout", locked.decide("storefront", [{"id": MARKUP}])["id"], 1)  # the longest label
    locked.settled("storefront")
    for screen in SCREENS:
        page = sign_in(visit(locked, "/dashboard", screen), "reader")
        row = page.locator(".row[data-key=storefront]")
        expect(page.locator(".row[data-key=checkout] .pill")).to_have_text("Rewards sent to the wrong bandit")
        expect(row.locator("[data-name^=Reward]:visible")).to_have_text("0.75")
        expect(row.locator("[data-name^=Top]:visible")).to_have_text(re.compile("^<img src=x.* 76%$"))
        check_fit(page, "no-baseline")
