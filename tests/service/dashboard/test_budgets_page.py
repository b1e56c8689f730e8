"""A bandit's budgets, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.browsing import MARKUP, SCREENS, check_fit, drawn, look_up, refresh


@pytest.mark.parametrize("screen", SCREENS)
def test_budgets_are_drawn_with_trouble_first_and_found_by_id(visit, service, new_bandit, screen):
    name, long_id = new_bandit(), "long&" * 50
    page = drawn(visit(service, f"/dashboard?bandit={name}", screen))
    expect(page.locator("#budgets")).to_be_hidden()
    budgets = [
        {"id": MARKUP, "amount": 1, "ends": "2999-01-01T00:00:00Z", "charge": "decision"},
        {"id": long_id, "amount": 0.5, "ends": "2020-01-01T00:00:00Z"},
        {"id": "daily", "amount": 4_996, "period": "day"},
        *({"id": f"stock-{i}", "amount": 10 + i} for i in range(7)),
    ]
    service.put(f"/bandits/{name}/budgets", json={"budgets": budgets}).raise_for_status()
    service.decide(name, [{"id": "ad", "budget": MARKUP}])
    decision = service.decide(name, [{"id": MARKUP, "budget": MARKUP}, {"id": "sku", "budget": "stock-6"}])
    refresh(page)
    titles = page.locator("#budget-cards h3")
    expect(titles).to_have_text([MARKUP, "daily", "stock-6", "stock-5", "stock-4", "stock-3"])
    expect(page.locator("#title .pill")).to_have_text("Budget ran out early")
    expect(page.locator("#budget-summary")).to_contain_text("1 ran out early, 8 open, 1 ended")
    expect(page.locator("#budget-rest")).to_contain_text("4 more")
    cards = page.locator("#budget-cards figure")
    expect(cards.nth(1)).to_contain_text("0 of 4,996")
    expect(cards.nth(1).locator("ul.legend li")).to_have_text(["Spent", "Plan"])
    expect(cards.nth(2).locator("ul.legend li")).to_have_text(["Spent", "Amount"])
    look_up(page, decision["id"])
    expect(page.locator("#found")).to_contain_text(f"{MARKUP}: its budget could not pay for it")
    check_fit(page, "budgets")

    for wanted, found in [("typo", []), (long_id, [long_id])]:
        page.get_by_label("Budget id").fill(wanted)
        page.get_by_role("button", name="Find").click()
        expect(titles).to_have_text(found)
    check_fit(page, "one-budget")
    page.get_by_label("Budget id").fill("")
    expect(titles).to_have_count(6)
    assert page.locator("main img").count() == 0
