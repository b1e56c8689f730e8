"""What an admin can change, in a browser."""

import re

from playwright.sync_api import expect

from tests.service.dashboard.browsing import MARKUP, check_fit, confirmed, drawn, sign_in


def test_an_admin_changes_nothing_without_confirming(visit, service, new_bandit):
    name = new_bandit()
    for _ in range(5):
        service.reward(name, service.decide(name, baseline="a")["id"], 1)
    service.settled(name)
    page = drawn(visit(service, f"/dashboard?bandit={name}"))

    def press(label):
        page.locator("main").get_by_role("button", name=label).click()

    def config():
        return service.get(f"/bandits/{name}").json()["config"]

    press("Freeze")
    page.get_by_role("button", name="Cancel").click()
    press("Freeze")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    with confirmed(page, "Set share"):
        page.get_by_label("share, in percent").fill("7")
        press("Set share")
        expect(page.get_by_role("dialog")).to_contain_text("from 100% to 7%")
        check_fit(page, "confirm")
    assert (config()["rollout"]["share"], config()["frozen"]) == (0.07, False)
    with confirmed(page, "Freeze"):
        press("Freeze")
    assert config()["frozen"]
    with confirmed(page, "Take checkpoint"):
        press("Take a checkpoint")
    with confirmed(page, "Roll back"):
        page.locator("#checkpoints tr", has_text="By hand").get_by_role("button").click()
    expect(page.locator("#checkpoints")).to_contain_text("Before a rollback")
    expect(page.locator("#marks li")).to_contain_text(["Rolled back", "frozen", "rollout.share"])
    taken = page.locator("#checkpoints tr", has_text="By hand").locator("td").first.text_content()
    expect(page.locator("#marks li").first).to_contain_text(f"It was taken {taken}.")

    press("Unfreeze")
    service.delete(f"/bandits/{name}")
    page.get_by_role("dialog").get_by_role("button", name="Unfreeze").click()
    expect(page.locator("#confirm-error")).to_contain_text(name)
    expect(page.locator("#missing")).to_contain_text("cannot be shown")


def test_a_read_key_sees_the_checkpoints_and_cannot_use_them(visit, locked):
    locked.put("/bandits/shop", json={}).raise_for_status()
    locked.post("/bandits/shop/checkpoints").raise_for_status()
    page = sign_in(visit(locked, "/dashboard?bandit=shop"), "reader")
    expect(page.get_by_role("cell", name="By hand")).to_be_visible()
    expect(page.locator("main").get_by_role("button")).to_have_count(0)


def test_a_read_key_sees_who_changed_what(visit, locked):
    locked.put("/bandits/audited", json={}).raise_for_status()
    locked.put("/bandits/audited/actions", json={"actions": [{"id": f"`{MARKUP}`"}]}).raise_for_status()
    locked.patch("/bandits/audited", json={"frozen": True}).raise_for_status()
    locked.put("/bandits/other", json={}).raise_for_status()
    page = drawn(sign_in(visit(locked, "/dashboard?bandit=audited", "phone"), "reader"))
    changes = [
        re.compile("admin key 1 .*frozen"),
        re.compile(re.escape(f"`{MARKUP}`")),
        re.compile("created"),
    ]
    expect(page.locator("#audit li")).to_have_text(changes)
    assert page.locator("img, a[href='/x']").count() == 0
    check_fit(page, "audit")
