"""Why a visitor got what they did, and erasing them, in a browser."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.browsing import MARKUP, SCREENS, check_fit, confirmed, drawn, look_up

VISITOR = f"a/b?c#d {MARKUP}"
OFFER = [{"id": f"{topic}-story", "features": {"topic": topic}} for topic in ("sport", "food")]


def teach(service, name):
    """Each reader likes one topic."""
    for _ in range(6):
        likes = ["sport", "food"] * 25
        requests = [
            {"bandit": name, "actions": OFFER, "context": {"reader": {"likes": each}}} for each in likes
        ]
        made = service.post("/decide/batch", json={"requests": requests}).json()["results"]
        rewards = [
            {"bandit": name, "id": each["id"], "reward": int(each["action"].startswith(liked))}
            for each, liked in zip(made, likes, strict=True)
        ]
        service.post("/reward/batch", json={"requests": rewards}).raise_for_status()
        service.settled(name)


def fact(answer, name):
    return answer.locator(f"dt:text-is('{name}') + dd")


def test_a_visitors_decisions_open_to_their_reasons_in_the_users_own_names(visit, service, new_bandit):
    name, context = new_bandit(), {"reader": {"likes": "food"}}
    first = service.decide(name, OFFER, context=context, unit=VISITOR, id=MARKUP)
    service.reward(name, first["id"], 0.5)
    teach(service, name)
    latest = service.decide(name, OFFER, context=context, unit=VISITOR)
    why = service.get(f"/bandits/{name}/decisions/{latest['id']}?explain=true").json()["why"]
    for screen in SCREENS:
        page = drawn(visit(service, f"/dashboard?bandit={name}", screen))
        found = look_up(page, VISITOR)
        expect(found.get_by_role("heading")).to_have_text(f"Visitor “{VISITOR}”")
        new, old = (found.locator(".decision").nth(i) for i in range(2))
        expect(new.locator(".gist")).to_contain_text(f"Chose {latest['action']}, with a probability of")
        expect(fact(new, "Exploring")).to_contain_text("Yes" if why["exploring"] else "No.")
        expect(new.locator("table").first).to_contain_text("reader.likes = food")
        best = max(each["mean"] for each in why["forecasts"])
        top = new.locator("table").last.locator("tbody tr").first.locator("td")
        expect(top.first).to_contain_text("food-story")
        assert float(top.nth(1).text_content().split()[0]) == pytest.approx(best, abs=0.01)
        expect(new.locator(".source")).to_contain_text("the very model that decided")
        expect(new.locator("pre")).to_be_hidden()

        old.get_by_text("Earned 0.5").click()
        expect(old.locator(".gist")).to_have_text(f"Chose {first['action']}, with a probability of 50%.")
        expect(fact(old, "Decision")).to_have_text(MARKUP)
        expect(old.locator(".source")).to_contain_text("today's model")
        check_fit(page, "why")
        old.get_by_text("Raw JSON").click()
        expect(old.locator("pre")).to_be_visible()
        assert page.locator("img, a[href='/x']").count() == 0


def test_a_page_a_price_a_baseline_and_a_request_that_is_gone_each_have_an_answer(visit, service, new_bandit):
    name = new_bandit({"policy": {"kind": "corral"}})
    service.decide(name, OFFER, id="page", slots=[{"id": "top"}, {"id": "side"}])
    service.decide(name, None, id="price", action_set={"kind": "interval", "low": 30, "high": 40})
    service.patch(f"/bandits/{name}?force=true", json={"rollout": {"share": 0}}).raise_for_status()
    service.decide(name, OFFER, id="held-out", baseline="food-story")
    page = drawn(visit(service, f"/dashboard?bandit={name}", "phone"))
    expect(look_up(page, "page").locator("table").first).to_contain_text(re.compile("top: .*side: "))
    check_fit(page, "why-page")
    expect(look_up(page, "price").locator(".gist")).to_have_text(re.compile(r"Chose [34]\d(\.\d{1,10})?[,.]"))
    check_fit(page, "why-price")
    expect(fact(look_up(page, "held-out"), "Group")).to_contain_text("your own rule chose")
    expect(look_up(page, "..")).to_contain_text("cannot ask for")
    service.patch(f"/bandits/{name}", json={"log_megabytes": 0}).raise_for_status()
    service.decide(name, OFFER, id="unlogged", baseline="food-story")
    expect(look_up(page, "unlogged")).to_contain_text("no longer kept")


def test_a_visitor_is_erased_only_after_a_confirmation(visit, service, new_bandit):
    name = new_bandit()
    for unit in (VISITOR, VISITOR, "another"):
        service.decide(name, unit=unit)

    def held(unit):
        return service.get(f"/bandits/{name}/units/{quote(unit, safe='')}").json()["total"]

    page = drawn(visit(service, f"/dashboard?bandit={name}", "phone"))
    erase = look_up(page, VISITOR).get_by_role("button", name="Erase this visitor")
    erase.click()
    check_fit(page, "erase")
    page.keyboard.press("Escape")
    assert held(VISITOR) == 2
    with confirmed(page, "Erase"):
        erase.click()
    expect(page.locator("#found")).to_have_text("Erased 2 decisions.")
    assert (held(VISITOR), held("another")) == (0, 1)
    expect(look_up(page, VISITOR)).to_contain_text("No decision or visitor")
