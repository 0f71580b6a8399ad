"""The viewer in real headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.servers

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on PATH. scripts/install-servers installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def page(browser, viewer, turns):
    """Signed in. Afterwards, nothing may have failed or been fetched from elsewhere."""
    with browser.new_context(viewport={"width": 1360, "height": 800}) as context:
        page, addresses, complaints = context.new_page(), [], []
        page.on("request", lambda request: addresses.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(viewer.url)
        yield page
    assert complaints == []
    assert all(address.startswith(viewer.url.partition("?")[0]) for address in addresses)


def test_from_timeline_to_memory(page):
    """A filter, a click on the turn, its three columns side by side, and a click on to the masked memory."""
    page.get_by_label("Caller").fill("raj")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="What is the wifi password?").click()
    expect(page.locator(".context mark")).to_have_text("[withheld]")
    boxes = [column.bounding_box() for column in page.locator(".columns > section").all()]
    assert (len({box["x"] for box in boxes}), len({box["y"] for box in boxes})) == (3, 1)
    page.locator(".candidate").get_by_role("link", name="wifi").click()
    expect(page.locator(".history .request")).to_have_text("The wifi password is [withheld].")


def test_chart_and_paging(page, turns, repeat):
    """A click on a bar shows that day, and Older goes on through it."""
    repeat(turns["block"], [9] * 60)
    page.reload()
    page.locator(".chart a").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("60 decisions")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody tr")).to_have_count(10)


def test_try_and_findings(page):
    """The box decides a request, and lint's findings are listed."""
    page.get_by_role("link", name="Try a request").click()
    page.locator("textarea").fill("Refund this card payment in cash.")
    page.get_by_role("button", name="Decide").click()
    expect(page.locator(".heading .badge")).to_have_text("block")
    page.get_by_role("link", name="Findings").click()
    expect(page.get_by_role("link", name="wifi")).to_be_visible()


def test_markup_stays_text(guard, page):
    """Markup in a memory, an id, a caller or a request makes no element, and long words do not widen a phone's page."""
    markup = '"></textarea><em class="planted">tea</em>'
    guard.add(f"Tea is at four. {markup} {'w' * 300}", id=markup)
    guard.recall(f"When is tea? {markup}", caller=markup)
    page.set_viewport_size({"width": 390, "height": 800})
    steps = (page.reload, page.locator(".words a").first.click, page.locator(".candidate a", has_text="planted").click)
    for step in steps:
        step()
        expect(page.locator("main")).to_contain_text(markup)
        expect(page.locator(".planted")).to_have_count(0)
        assert page.locator("body").evaluate("body => body.scrollWidth") <= 390
