"""What all the pages share: their files, the sign-in, and the care taken with users' text."""

import shlex
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.browsing import (
    MARKUP,
    SCREENS,
    chart,
    check_fit,
    drawn,
    look_up,
    play,
    refresh,
    sign_in,
)


def test_a_sign_in_says_what_is_wrong_and_an_empty_service_says_what_to_send(visit, locked):
    page = visit(locked, "/", "phone")
    error = page.locator("#sign-in-error")
    expect(sign_in(page, "wrong").locator("#sign-in-error")).to_contain_text("does not know that key")
    sign_in(page, "client")
    expect(error).to_contain_text("a client key")
    check_fit(page, "sign-in")
    expect(sign_in(page, "reader").get_by_text("Send the first request")).to_be_visible()
    check_fit(page, "empty")
    for made, step in enumerate(["#first-decision", "#first-reward"]):
        refresh(page)
        expect(page.locator(".row .pill")).to_have_text("Waiting for rewards" if made else "No decisions yet")
        expect(page.locator(step)).to_be_visible()
        words = shlex.split(page.locator(step).text_content().replace("CLIENT_KEY", "client"))
        headers = dict(header.split(": ") for flag, header in pairwise(words) if flag == "-H")
        assert words[1].startswith(locked.url) and headers["Authorization"] == "Bearer client"
        locked.post(words[1], headers=headers, content=words[-1]).raise_for_status()
    refresh(page)
    expect(page.locator("#welcome")).to_be_hidden()
    page.get_by_role("link", name="default").click()
    expect(drawn(page).get_by_text("This needs an admin key")).to_be_visible()
    expect(page.get_by_role("button", name="Freeze")).to_be_hidden()

    page.evaluate("sessionStorage.setItem('driftarm-key', 'since-rotated')")
    expect(error).to_contain_text("no longer accepts your key")
    expect(sign_in(page, "admin").get_by_role("button", name="Freeze")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


@pytest.mark.parametrize("screen", SCREENS)
def test_users_text_stays_text_and_long_ids_stay_apart(visit, service, new_bandit, screen):
    name = new_bandit()
    ids = [MARKUP, *(f"{'long-' * 20}{letter}{'-tail' * 19}" for letter in "ab")]
    for action in ids:
        play(service, name, action, 4, reward=1)
    decision = service.decide(name, [{"id": MARKUP}], context={MARKUP: MARKUP})
    service.reward(name, decision["id"], 0)
    service.settled(name)
    page = drawn(visit(service, f"/dashboard?bandit={name}", screen))
    assert sorted(page.locator("#actions td:first-child").all_text_contents()) == ids
    labels = page.locator("#shares .legend li").all_text_contents()
    assert len(set(labels)) == 3 and max(map(len, labels)) <= 30
    chart(page, "shares", "Plotly.Fx.hover(chart, {xval: chart.calcdata[0][0].p}, 'xy')")
    expect(page.locator("#shares .hoverlayer")).to_contain_text("<img src=x")
    assert page.locator("#shares .hoverlayer .legend").bounding_box()["width"] < 320
    look_up(page, decision["id"])
    expect(page.locator("#found .gist b")).to_have_text(MARKUP)
    expect(page.locator("#features")).to_contain_text(MARKUP)
    assert page.locator("img, a[href='/x']").count() == 0 and page.title() == f"{name} · driftarm"
    check_fit(page, "long-ids")
    look_up(page, "unknown")
    expect(page.locator("#found")).to_contain_text("No decision or visitor “unknown”")


def test_only_the_pages_own_files_are_served(service):
    assert "default-src 'self'" in service.get("/dashboard").headers["Content-Security-Policy"]
    assert service.get("/dashboard/static/main.js").headers["Content-Type"].startswith("text/javascript")
    assert service.get("/dashboard/static/schema.py").status_code == 404
    moved = service.get("/dashboard/?bandit=shop", follow_redirects=True)
    assert moved.url == f"{service.url}/dashboard?bandit=shop"
