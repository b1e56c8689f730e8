import pytest
from playwright.sync_api import expect, sync_playwright

from tests.redis_servers import Server
from tests.service.dashboard.browsing import SCREENS
from tests.support import program, serving

KEYS = "--client-key", "client", "--read-key", "reader", "--admin-key", "admin"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser):
    """Opens pages, and afterwards checks that none broke, or asked anything of another host."""
    pages, problems = [], []

    def open_page(service, path, screen="desktop"):
        pages.append(page := browser.new_page(locale="en-US", timezone_id="Asia/Kolkata", **SCREENS[screen]))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda said: "Failed to load" in said.text or problems.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(service.url) or problems.append(sent.url))
        page.goto(service.url + path)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture(scope="module")
def own_redis(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("dashboard"), "maxmemory-policy noeviction") as server:
        yield server


@pytest.fixture(scope="module")
def keyed(own_redis):
    with serving("--redis-url", own_redis.url, *KEYS) as service:
        service.headers["Authorization"] = "Bearer admin"
        yield service


@pytest.fixture
def locked(keyed):
    """A service with keys, whose bandits are deleted afterwards."""
    yield keyed
    for each in keyed.get("/bandits", params={"limit": 1000}).json()["bandits"]:
        keyed.delete(f"/bandits/{each['name']}")
