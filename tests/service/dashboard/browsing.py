"""What the tests in a real browser share. Set TEST_SCREENSHOTS to a folder, to keep pictures."""

import os
from contextlib import contextmanager

from playwright.sync_api import expect

MARKUP = '<img src=x onerror="document.title=1"><a href="/x">%{y}</a>'
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 320, "height": 700}, "is_mobile": True, "has_touch": True},
}

# The short words that a column too narrow for them has broken across lines.
BROKEN_WORDS = r"""() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const [range, broken] = [new Range(), []];
  for (let text; (text = texts.nextNode()); ) {
    for (const word of text.data.matchAll(/(?<!\S)[\w.]{2,12}(?!\S)/g)) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


def sign_in(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_role("button", name="Sign in").click()
    return page


def refresh(page):
    """As when the reader returns to the tab, which saves waiting for the timer."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def check_fit(page, picture):
    width = page.viewport_size["width"]
    if folder := os.environ.get("TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{picture}-{width}.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not (broken := page.evaluate(BROKEN_WORDS)), broken


def drawn(page):
    expect(page.locator("#updated")).to_contain_text("Updated")
    return page


def chart(page, name, expression):
    return page.locator(f"#{name} .chart").evaluate(f"chart => {expression}")


def play(service, name, action, times, reward=None):
    requests = [{"bandit": name, "actions": [{"id": action}]}] * times
    results = service.post("/decide/batch", json={"requests": requests}).json()["results"]
    if reward is not None:
        rewards = [{"bandit": name, "id": each["id"], "reward": reward} for each in results]
        service.post("/reward/batch", json={"requests": rewards}).raise_for_status()


def mistype_rewards(service, name):
    for i in range(25):
        service.reward(name, f"mistyped-{i}", 1)


@contextmanager
def confirmed(page, verb):
    yield
    page.get_by_role("dialog").get_by_role("button", name=verb).click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def look_up(page, text):
    page.get_by_label("Decision id or visitor").fill(text)
    page.get_by_role("button", name="Look up").click()
    return page.locator("#found")
