from playwright.sync_api import expect, sync_playwright
from pytest import approx

from driftarm.store.keys import key
from tests.support import eventually, program

MARKUP = '<img src=x onerror="document.title=1"><a href="/x">%{y}</a>'


def panel(service, name, span="10m"):
    panels = service.get("/dashboard/data", params={"after": name[:-1], "span": span}).json()["panels"]
    return next(each for each in panels if each["name"] == name)


def test_history_adds_up_in_every_span(service, new_bandit):
    name = new_bandit()
    for i in range(20):
        decision = service.decide(name, [{"id": "only"}])
        if i % 2:
            service.reward(name, decision["id"], i % 4)
    service.post(f"/bandits/{name}/restart")
    for span in ("10m", "6h", "7d"):
        shown = eventually(lambda span=span: (each := panel(service, name, span))["restarts"] and each)
        assert (shown["rewarded_share"], shown["warnings"]) == (0.5, [])
        assert all(1 <= reward <= 3 for reward in shown["reward"] if reward is not None)
        [(action, shares)] = shown["shares"]
        assert action == "only" and all(share == approx(1) for share in shares if share is not None)


def test_warnings(service, store, new_bandit):
    silent, crowded, behind = new_bandit(), new_bandit(), new_bandit()
    for i in range(150):
        service.reward(crowded, service.decide(crowded, context={"user_id": f"u{i}"})["id"], i % 2)
    for _ in range(25):
        service.decide(silent)
    service.reward(silent, "mistyped", 1)
    store.set(key(behind, "lease"), "a learner that holds things up")
    store.xadd(key(behind, "stream"), {"restart": ""}, id="1-0")
    causes = [(silent, "No rewards"), (silent, "matched no"), (crowded, "“user_id”"), (behind, "is behind")]
    for name, cause in causes:
        eventually(lambda name=name, cause=cause: cause in " ".join(panel(service, name)["warnings"]))


def test_the_page_draws_charts_and_keeps_markup_as_text(service, new_bandit):
    name, problems, addresses = new_bandit(), [], []
    for i in range(10):
        service.reward(name, service.decide(name, [{"id": MARKUP}])["id"], i % 2)
    service.settled(name)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(f"{service.url}/dashboard?after={name[:-1]}")
        section = page.locator("section", has_text=name)
        expect(section.locator(".legend li")).to_have_text(MARKUP, timeout=30_000)
        expect(section.locator("[data-text=decisions]")).to_have_text("10")
        expect(section.locator(".scatterlayer .trace")).to_have_count(3)
        hover = "chart => Plotly.Fx.hover(chart, {xval: chart.calcdata[0][0].x}, 'xy')"
        section.locator(".shares").evaluate(hover)
        expect(section.locator(".shares .hoverlayer")).to_contain_text("<img src=x")
        assert section.locator("img, a").count() == 0 and page.title() == "driftarm"
    assert problems == [] and all(address.startswith(service.url) for address in addresses)
