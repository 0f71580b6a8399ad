"""The viewer in real headless Chromium, on a store that an agent filled."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.audit.agents import PAYMENTS, Run

pytestmark = pytest.mark.servers

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
REFUND = "Refund this card payment in cash."
PASSWORD = "What is the wifi password?"
WIDE, NARROW = {"width": 1360, "height": 800}, {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on PATH. scripts/install-servers installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def runs(guard):
    guard.add(**PAYMENTS)
    guard.set_policy({"audit": {"record_replies": True}}, by="olga")
    return SimpleNamespace(
        answered=Run(guard, "When is the workshop open?", caller="ana"),
        released=Run(guard, PASSWORD, caller="raj").resume(approved=True, by="dana"),
        blocked=Run(guard, REFUND, caller="ana"),
        approved=Run(guard, amount=900).resume(approved=True, by="dana"),
        refused=Run(guard, amount=7000).resume(approved=False, by="dana", reason="suspected fraud"),
        pending=Run(guard, amount=650),
    )


@pytest.fixture
def page(browser, desk, runs):
    """Signed in. Afterwards, nothing may have been fetched from elsewhere or broken the pages' policy."""
    with browser.new_context(viewport=WIDE) as context:
        page, addresses, complaints = context.new_page(), [], []
        page.on("request", lambda request: addresses.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(desk.url)
        yield page
    assert [complaint for complaint in complaints if "status of 40" not in complaint] == []
    assert all(address.startswith("http://127.0.0.1:") for address in addresses)


@pytest.fixture
def neighbour():
    """Another program's server on the same host. It serves `page`, and keeps the headers that it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(str(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(server.page.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.page = [], "Hello."
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def at(viewer, path):
    return viewer.url.partition("/?")[0] + path


def click(page, name, role="link"):
    page.get_by_role(role, name=name).first.click()


def confirm(page, reason=""):
    page.get_by_label("Reason").fill(reason)
    click(page, "as olga", "button")
    expect(page.get_by_role("status")).to_contain_text("olga")


def test_from_a_search_to_a_memory(page):
    page.get_by_role("searchbox").fill("WIFI password")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text("approved by dana")
    click(page, PASSWORD)
    expect(page.locator("#shown")).to_have_text("No model was called")
    click(page, "See the decision that followed")
    expect(page.locator(".context mark.had")).to_be_visible()
    expect(page.locator("main")).to_contain_text("the model had the value")
    boxes = [column.bounding_box() for column in page.locator(".columns > section").all()]
    assert (len({box["x"] for box in boxes}), len({box["y"] for box in boxes})) == (3, 1)
    page.locator(".candidate").get_by_role("link", name="wifi").click()
    expect(page.locator(".history .text")).to_have_text("The wifi password is [withheld].")


def test_filters_as_people_type_them(page):
    page.get_by_text("Filters").click()
    for label, typed in (("Caller", "Mei"), ("Since", "today"), ("Until", "today")):
        page.get_by_label(label).fill(typed)
    page.get_by_label("Kind").select_option("tool_call")
    click(page, "Filter", "button")
    expect(page.locator("tbody .outcome")).to_have_text(["pending", "refused by dana", "approved by dana"])
    click(page, "mei")
    expect(page.locator("tbody tr")).to_have_count(3)


def test_chart_and_paging(page, runs, repeat):
    repeat(runs.blocked, [9] * 60)
    page.reload()
    page.locator(".chart a").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("60 decisions")
    click(page, "Older")
    expect(page.locator("tbody tr")).to_have_count(10)


def test_approving_a_waiting_call(guard, page):
    click(page, "Waiting for a person")
    click(page, "amount 650")
    click(page, "Approve…")
    expect(page.locator(".reach")).to_contain_text("This exact call may go ahead for mei, once")
    confirm(page, "I rang the supplier.")
    expect(page.locator("#outcome")).to_contain_text("Approved by olga")
    assert [Run(guard, amount=650).paid for _ in range(2)] == [["Paid 650."], []]


def test_refusing_a_waiting_call(desk, page, runs):
    page.goto(at(desk, f"/turn/{runs.pending.id}"))
    click(page, "Refuse…")
    confirm(page, "We never ordered this.")
    expect(page.locator("#outcome")).to_contain_text("We never ordered this.")
    assert runs.pending.resume(approved=True, by="dana").paid == []


def test_overruling_and_undoing(guard, page):
    click(page, REFUND)
    click(page, "Overrule…")
    expect(page.locator("#turns li")).to_contain_text([REFUND])
    page.get_by_label("For how long").select_option("8 hours")
    confirm(page, "The terminal is down.")
    assert (guard.recall(REFUND).action, bool(guard.audit.overrules()[0].expires_at)) == ("answer", True)
    page.reload()
    assert len(guard.audit.overrules()) == 1
    click(page, "Changes")
    expect(page.locator(".items li").first).to_contain_text(f'spares "{REFUND}"')
    click(page, "Undo change")
    expect(page.locator("#turns")).to_contain_text("1 of the latest")
    confirm(page)
    assert guard.recall(REFUND).action == "block"


def test_trying_suspending_and_restoring_a_rule(guard, page):
    click(page, "Rules")
    page.get_by_label("tool's name").fill("pay_invoice")
    page.get_by_label("arguments").fill('{"amount": 501}')
    click(page, "Decide", "button")
    expect(page.locator(".heading .badge")).to_have_text("verify_first")
    page.go_back()
    rule = page.locator(".items > li", has_text="from handbook.md")
    expect(rule).to_contain_text("Fired 3 times")
    rule.get_by_role("link", name="Suspend…").click()
    expect(page.locator("#turns")).to_contain_text("amount 7000")
    confirm(page, "We have no manager this week.")
    expect(rule).to_contain_text("Overruled 1 time")
    assert (Run(guard, amount=800).paid, guard.recall(REFUND).action) == (["Paid 800."], "block")
    rule.get_by_role("link", name="Restore…").click()
    confirm(page)
    assert Run(guard, amount=800).paid == []


def test_from_the_report_to_a_remedy(guard, page):
    click(page, "Report")
    expect(page.locator(".tallies")).to_contain_text("2 stopped")
    page.locator(".items > li", has_text="Never refund").get_by_role("link", name="Suspend…").click()
    confirm(page, "This rule is for the till, not the assistant.")
    expect(page.locator("main")).to_contain_text("Corrections have eased 1")
    assert guard.recall(REFUND).action == "answer"


def test_accepting_a_findings_labels(guard, page):
    click(page, "Findings")
    click(page, "Accept the labels…")
    confirm(page)
    assert guard.history("wifi")[-1].resource_sensitivity == "secret"
    expect(page.locator("[data-code=unlabelled_sensitive]")).to_have_count(0)
    click(page, "Undo it")
    confirm(page)
    assert guard.versions("wifi")[0].state == "current"


def test_back_through_trials(page):
    click(page, "Try")
    for request, action in ((REFUND, "block"), ("When is the workshop open?", "answer")):
        page.get_by_label("A request").fill(request)
        click(page, "Decide", "button")
        expect(page.locator(".heading .badge")).to_have_text(action)
    page.go_back()
    expect(page.locator(".heading .badge")).to_have_text("block")


def test_a_link_from_another_site_opens_for_a_colleague_who_is_signed_in(browser, desk, page, neighbour):
    click(page, REFUND)
    assert desk.token not in page.url
    neighbour.page = f'<a href="{page.url}">Look at this</a>'
    with browser.new_context() as context:
        colleague = context.new_page()
        assert colleague.goto(page.url).status == 401
        colleague.goto(desk.url)
        colleague.goto(f"http://localhost:{neighbour.server_port}/")  # To a browser, not the site 127.0.0.1.
        click(colleague, "Look at this")
        expect(colleague.locator(".request")).to_have_text(REFUND)


def test_another_server_on_this_host_gets_no_token_and_makes_no_change(guard, desk, page, runs, neighbour):
    target = at(desk, f"/change?do=approve&decision={runs.pending.id}")
    neighbour.page = f'<form method="post" action="{target}"><button>Send</button></form>'
    page.goto(f"http://127.0.0.1:{neighbour.server_port}/")
    assert neighbour.seen != []
    assert [s for s in (desk.token, desk.session, desk.site.root) if s in "".join(neighbour.seen)] == []
    click(page, "Send", "button")
    expect(page.locator("body")).to_contain_text("Only the viewer's own pages")
    assert guard.audit.show(runs.pending.id).outcome.state == "pending"


def test_by_keyboard(guard, page, runs):
    def tab_to(words):
        for presses in range(1, 30):
            page.keyboard.press("Tab")
            if words in page.locator(":focus").inner_text():
                page.keyboard.press("Enter")
                return presses
        raise AssertionError(f"The keyboard does not reach {words}.")

    assert (tab_to("Skip to the records"), tab_to("amount 650")) == (1, 1)
    for words, address in (("Refuse…", "**/turn/*"), ("Refuse as olga", "**/change?*")):
        page.wait_for_url(address)
        tab_to("Skip to the content")
        tab_to(words)
    expect(page.get_by_role("status")).to_be_visible()
    assert guard.audit.show(runs.pending.id).outcome.by == "olga"


@pytest.mark.parametrize(("size", "scheme"), [(WIDE, "light"), (NARROW, "dark")], ids=["wide", "narrow"])
def test_every_page_fits_and_passes_axe(guard, desk, page, runs, size, scheme):
    guard.overrule(runs.blocked.id, by="olga", reason="The terminal is down.")
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=scheme)
    request = page.locator(".words a").first.bounding_box()
    assert (request["x"] + request["width"] <= size["width"], request["y"] < size["height"]) == (True, True)
    page.goto(at(desk, "/try"))
    page.get_by_label("A request").fill(PASSWORD)
    click(page, "Decide", "button")
    page.wait_for_url("**/try?trial=*")
    paths = ["/", "/?outcome=pending", "/?since=soon", "/rules", "/findings", "/changes", "/memory?id=no-cash", "/no"]
    paths += ["/report"]
    paths += [f"/turn/{run.id}" for run in (runs.answered, runs.blocked, runs.refused, runs.pending)]
    paths += [f"/change?do=overrule&decision={runs.pending.id}"]
    for address in (page.url, *(at(desk, path) for path in paths)):
        page.goto(address)
        assert page.locator("html").evaluate("html => html.scrollWidth") <= size["width"], address
        result = Axe().run(page)
        assert result.violations_count == 0, f"{address}\n{result.generate_report()}"


def test_markup_stays_text(guard, desk, page):
    """Markup in anything that people type makes no element, and long words do not widen a phone's page."""
    markup = '"></textarea><em class="planted">tea</em>'
    rule = {"memory_type": "policy", "allowed_action_hint": "verify_first", "examples": {"covers": [f"Pour {markup}"]}}
    guard.add(f"Pouring tea needs approval: {markup} {'w' * 300}", id=markup, source=markup, **rule)
    held = guard.recall(f"Pour {markup}", caller=markup)
    guard.refuse(held.id, by=markup, reason=markup)
    page.set_viewport_size(NARROW)
    paths = ["/", "/rules", "/report", "/changes", f"/change?do=overrule&decision={held.id}", f"/turn/{held.id}"]
    steps = [lambda path=path: page.goto(at(desk, path)) for path in paths]
    for step in (*steps, page.locator(".candidate a", has_text="planted").click):
        step()
        expect(page.locator("main")).to_contain_text(markup)
        expect(page.locator(".planted")).to_have_count(0)
        assert page.locator("html").evaluate("html => html.scrollWidth") <= 390, page.url
