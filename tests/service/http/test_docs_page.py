"""/docs in a real browser."""

from itertools import chain

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.languages.proxy import proxy
from tests.support import program, serving

NEED_THE_PAGE = {"rollBack", "restoreBackup", "promoteModel"}  # for a checkpoint's id, or a file


@pytest.fixture
def page():
    problems = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.on("pageerror", lambda error: problems.append(error))
        yield page
    assert problems == []


def execute(page, operation, example=None):
    block = page.locator(f".opblock[id$='-{operation}']")
    block.locator(".opblock-summary-control").dispatch_event("click")
    if example:
        block.locator(".examples-select select").first.select_option(example)
    with page.expect_response(lambda response: response.request.resource_type == "fetch") as caught:
        # A real click waits until the block has settled. Before that, the page may ignore the button.
        block.locator(".execute").click()
    expect(block.locator(".live-responses-table")).to_contain_text(str(caught.value.status))
    return caught.value


def test_the_page_works_with_nothing_from_outside(page, service):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{service.url}/docs")
    assert "x-requested-with" in execute(page, "decide").request.headers
    described = execute(page, "getBandit")
    assert (described.url, described.status) == (f"{service.url}/bandits/default", 200)
    assert execute(page, "patchBandit", "Back to the default").request.post_data_json == {"log_days": None}
    assert all(address.startswith((service.url, "data:")) for address in addresses)
    assert service.get("/docs/static/favicon.png").status_code == 200
    assert service.get("/docs/static/other.js").status_code == 404


def test_the_examples_that_need_an_earlier_one_work_behind_a_prefix(page, own_redis_url):
    with serving("--redis-url", own_redis_url) as service, proxy(service) as (url, _):
        page.goto(f"{url}/docs")
        replies = [execute(page, name) for name in ("decide", "reward", "takeCheckpoint", "rollBack")]
        assert all(reply.ok and reply.url.startswith(url) for reply in replies), replies
        first_id = replies[0].json()["id"]
        page.goto(f"{url}/docs")
        assert execute(page, "decide").json()["id"] != first_id


def test_the_preselected_examples_work_in_the_order_of_the_page(own_redis_url):
    """Without the browser, which takes a second to open each."""
    with serving("--redis-url", own_redis_url) as service:
        sections = {}
        for path, operations in service.get("/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                if operation["operationId"] not in NEED_THE_PAGE:
                    sections.setdefault(operation["tags"][0], []).append((method, path, operation))
        for method, path, operation in chain(*sections.values()):
            filled = {each["name"]: each.get("example") for each in operation.get("parameters", ())}
            body = None
            if "requestBody" in operation:
                examples = operation["requestBody"]["content"]["application/json"]["examples"]
                body = next(iter(examples.values()))["value"]
            reply = service.request(method, path.format(**filled), json=body)
            assert reply.is_success, (method, path, reply.text)


def test_every_example_of_a_decision_is_accepted(service, new_bandit):
    body = service.get("/openapi.json").json()["paths"]["/decide"]["post"]["requestBody"]
    for title, example in body["content"]["application/json"]["examples"].items():
        assert service.post("/decide", json=example["value"] | {"bandit": new_bandit()}).is_success, title
