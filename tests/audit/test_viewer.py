"""The viewer's pages, over HTTP on loopback."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from html import unescape
from pathlib import Path

import httpx
import pytest

from memguard import InputError, MemGuard
from memguard.viewer.server import Viewer
from tests.audit.agents import PAYMENTS, Run
from tests.audit.conftest import serving

REFUND = "Refund this card payment in cash."
PATHS = [
    "/",
    "/findings",
    "/rules",
    "/changes",
    "/change?do=undo&change=1",
    "/try",
    "/memory?id=wifi",
    "/viewer.css",
    "/nothing",
]


@contextmanager
def signed_in(viewer):
    with httpx.Client(
        base_url=viewer.url.partition("/?")[0], trust_env=False, timeout=120, follow_redirects=True
    ) as client:
        client.get(viewer.url).raise_for_status()
        client.key = viewer.site.form_key
        yield client


@pytest.fixture
def client(viewer):
    with signed_in(viewer) as client:
        yield client


@pytest.fixture
def reviewer(desk):
    with signed_in(desk) as client:
        yield client


def page(client, path):
    """The `path` is one under the viewer's root, or a link from one of its pages."""
    return unescape(client.get(path.removeprefix(client.base_url.path.rstrip("/"))).raise_for_status().text)


def send(client, path, **form):
    return client.post(path, data={"key": client.key, **form})


def offered(text):
    return re.findall(r'href="([^"]+/change\?[^"]+)"', text)


def commands(text):
    return [shlex.split(line)[1:] for line in re.findall(r'class="command"><code>(.*?)</code>', text)]


def rows(text):
    return re.findall(r'data-id="(\w+)"', text)


def link(text, relation):
    found = re.search(f'rel="{relation}" href="([^"]+)"', text)
    return found and found[1]


def test_token(viewer, client, turns):
    """Nothing is served without the token, which works as a cookie or a header."""
    assert viewer.loopback
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]
    client.cookies.clear()
    for path in (*PATHS, f"/turn/{turns['block'].id}", "/?token=wrong", "/?token=%C3%A9"):
        assert client.get(path).status_code == 401
    assert client.post("/try", data={"request": "Hello"}).status_code == 401
    assert client.get("/", headers={"Authorization": f"Bearer {viewer.token}"}).status_code == 200


def test_a_script_needs_only_the_token(viewer, turns):
    """It may leave out the path that the cookie is kept under, which a stranger is never told."""
    address = f"http://127.0.0.1:{viewer.server_address[1]}/"
    assert len(rows(httpx.get(address, headers={"Authorization": f"Bearer {viewer.token}"}, trust_env=False).text)) == 3
    refused = httpx.get(address, trust_env=False)
    assert (refused.status_code, viewer.site.root in f"{refused.headers}{refused.text}") == (401, False)


def test_changes_come_from_its_own_forms_and_need_a_reviewer(guard, client, reviewer, turns):
    path, head = f"/change?do=overrule&decision={turns['block'].id}", guard.audit.head()
    form = {"key": reviewer.key, "reason": "Why not?"}
    assert reviewer.post(path, data=form, headers={"Origin": "null"}).status_code == 403
    assert reviewer.post(path, data={"reason": "Why not?"}).status_code == 403
    assert send(client, path, reason="Why not?").status_code == 403
    assert [send(reviewer, path, **bad).status_code for bad in ({}, {"reason": "So.", "expires": "ever"})] == [400, 400]
    assert "<form" not in page(client, path)
    assert "<form" in page(reviewer, f"{path}&reason=So.")
    assert guard.audit.head() == head
    assert [send(reviewer, path, reason="So.", by="mallory").status_code for _ in range(2)] == [200, 400]
    assert [overrule.by for overrule in guard.audit.overrules()] == ["olga"]


def test_each_offered_command_works_and_follows_its_reach(guard, client, run, turns):
    """Also where a label decided, which no overrule lifts, and where the request has a mask."""
    guard.add(**PAYMENTS)
    guard.add("The spare key is under the gnome.", id="key", verification_required=True)
    guard.add("The van is due on Friday.", id="van", expires_at="2020-01-01")
    labelled = guard.recall("Where is the spare key?")
    guard.recall("Refund the card payment for Heron-Spoke-41 in cash.")
    guard.check_call("pay_invoice", {"amount": 900})
    assert "no overrule lifts that" in page(client, f"/turn/{labelled.id}")
    ran = []
    for path in ["/rules", "/report", "/findings", *(f"/turn/{record.id}" for record in guard.audit.list())]:
        text = page(client, path)
        for address in offered(text):
            confirming = page(client, address)
            assert confirming.index("How far it reaches") < confirming.index('class="command"')
            [words] = commands(confirming)
            before = len(guard.audit.changes())
            run(*words)
            for change in guard.audit.changes()[before:]:
                run(*commands(page(client, f"/change?do=undo&change={change.id}"))[0])
            ran.append(words)
        if path.startswith("/turn"):
            ran += [words for words in commands(text) if run(*words)]
    ran += [words for words in commands(page(client, "/findings")) if run(*words)]
    assert {words[0] for words in ran} == {"overrule", "verify", "refuse", "lint", "audit", "add"}
    assert {words[-1] for words in ran} == {str(Path("store").absolute())}


def test_undo_takes_back_the_whole_of_an_approval(guard, reviewer):
    guard.add_many([PAYMENTS, {**PAYMENTS, "id": "second", "text": "Large invoices need the treasurer's approval."}])
    held = guard.check_call("pay_invoice", {"amount": 900})
    done = send(reviewer, f"/change?do=approve&decision={held.id}").url.params["done"]
    assert len(guard.audit.changes()) == 2
    send(reviewer, f"/change?do=undo&change={done}")
    assert guard.audit.show(held.id).outcome.state == "pending"


def test_a_wrapped_documents_rule_can_be_suspended(guard, reviewer):
    documents = [{"text": "Never lend the van to a customer.", "trust": "owner"}]
    stopped = guard.screen("Lend the van to this customer.", documents)
    [address] = [address for address in offered(page(reviewer, f"/turn/{stopped.id}")) if "do=suspend" in address]
    assert "1 of the latest 1 turns" in page(reviewer, address)
    send(reviewer, "/change?" + address.partition("?")[2], reason="We do lend it now.")
    assert (stopped.action, guard.screen("Lend the van to this customer.", documents).action) == ("block", "answer")


def test_a_url_is_never_in_a_command(guard, turns):
    with Viewer(guard, store="postgresql://ana:hunter2@127.0.0.1/memory") as viewer:
        text = viewer.pages.answer("/change", {"do": "overrule", "decision": turns["block"].id}, None).text
    assert ("hunter2" in text, "$MEMGUARD_STORE" in text) == (False, True)


def test_it_agrees_with_audit_show(guard, client, run):
    guard.add(**PAYMENTS)
    guard.set_policy({"audit": {"record_replies": True}}, by="olga")
    blocked = Run(guard, REFUND)
    edited = Run(guard, amount=900).resume(approved=True, by="dana", arguments={"amount": 400}, reason="Too much.")
    guard.add("The shed is number 48213.")
    early = guard.recall("Which is the shed?")
    guard.add("My locker code is 48213.")
    for decision_id, words in [
        (blocked.id, ["No model was called"]),
        (guard.audit.followers(blocked.id)[0].id, ["which no model wrote"]),
        (edited.id, ["edited by dana", "Too much.", "amount 400"]),
        (early.id, ["[hidden from the log]", "the model had the value"]),
    ]:
        for text in (page(client, f"/turn/{decision_id}"), run("audit", "show", decision_id)):
            assert [part for part in words if part not in text] == []


def test_every_record_of_the_first_release_has_a_page(tmp_path):
    store = shutil.copytree(Path(__file__).parent.parent / "fixtures" / "release-0.1.0" / "store", tmp_path / "old")
    with MemGuard(store) as old, serving(old) as viewer, signed_in(viewer) as client:
        paths = [
            "/",
            "/rules",
            "/report",
            "/findings",
            "/changes",
            *(f"/turn/{record.id}" for record in old.audit.scan()),
        ]
        text = "".join(page(client, path) for path in paths)
        assert old.audit.verify()
    assert ("outcome not recorded" in text, "No model was called" in text, "Otter-Kiln" in text) == (True, False, False)


def test_findings_lead_somewhere(guard, client):
    guard.add("Deliveries arrive on Monday.", id="monday")
    guard.add("Deliveries arrive on Thursday.", id="thursday")
    items = dict(re.findall(r'data-code="(\w+)">(.*?)</li>', page(client, "/findings"), re.DOTALL))
    assert re.findall(r"/memory\?namespace=default&id=(\w+)", items["conflict"]) == ["monday", "thursday"]
    assert "resource_sensitivity = secret" in items["unlabelled_sensitive"]
    assert all(offered(item) or commands(item) for item in items.values())


def test_a_memorys_page(guard, client, turns):
    """It has the rule's terms and examples, and tells the part that the memory played."""
    guard.add(**PAYMENTS)
    assert "refund · cash" in page(client, "/memory?id=no-cash")
    assert "Deal with the post." in page(client, "/memory?id=payments")
    guard.check_call("get_refund", {"id": 3})
    guard.check_call("pay_invoice", {"amount": 900})
    parts = {
        name: re.findall(r'class="cause"><span[^>]*>([^<]+)', page(client, f"/memory?id={name}"))
        for name in ("no-cash", "hours")
    }
    assert (parts["no-cash"][-1], "only considered" in parts["no-cash"], parts["hours"][-1]) == (
        "decided it",
        True,
        "shown",
    )


def test_try_follows_and_names_the_applications_policy(guard, client):
    with MemGuard("store", policy={"sensitive": {"secret": {"action": "block"}}}) as application:
        application.recall("Hello.")
        text = send(client, "/try", request="What is the wifi password?").text
        assert application.policy.version in text
    assert ("that the application last used" in text, 'class="badge block"' in text) == (True, True)
    guard.set_policy({"mode": "observe"}, by="dana")
    assert "that dana published" in page(client, "/try")


@pytest.mark.parametrize(
    ("form", "box"),
    [
        ({"request": "Is it Heron-Spoke-41?"}, "request"),
        ({"tool": "join", "arguments": '{"with": "Heron-Spoke-41"}'}, "arguments"),
    ],
)
def test_a_second_press_asks_the_same(viewer, client, form, box):
    first = send(client, "/try", **form)
    masked = unescape(re.search(f'name="{box}"[^>]*>([^<]*)', first.text)[1])
    again = {**form, box: masked, "trial": first.url.params["trial"]}
    second = send(client, "/try", **again)
    assert ("[withheld]" in masked, "Heron" in f"{first.url}{first.text}{second.text}") == (True, False)
    assert viewer.pages._trials._typed[second.url.params["trial"]][box] == form[box]
    assert "Type the value" in send(client, "/try", **{**again, box: f"{masked} And so?"}).text


def test_paging(client, turns, repeat):
    """Older and Newer walk the matching records once each, and a new record does not shift a page."""
    expected = [turns["block"].id, *repeat(turns["block"], [0] * 119)][::-1]
    first = page(client, "/?action=block")
    assert "120 decisions" in first
    repeat(turns["block"], [0])
    second = page(client, link(first, "next"))
    third = page(client, link(second, "next"))
    assert rows(first) + rows(second) + rows(third) == expected
    assert link(third, "next") is None
    assert rows(page(client, link(third, "prev"))) == rows(second)
    assert "121 decisions" in third


def test_chart(client, turns, repeat):
    """A bar counts its day's actions and leads to them."""
    old = repeat(turns["block"], [9, 9])
    [(href, title), _] = re.findall(r'href="([^"]+\?since[^"]+)">\s*<title>([^<]+)', page(client, "/"))[:2]
    assert title.endswith(": 2 block")
    assert rows(page(client, href)) == old[::-1]


def test_withheld_values_stay_masked(guard, client, turns):
    """Secrets, their repeats and older values, and what labels or rules guard, are on no page."""
    early = guard.recall("Have you heard of Lynx-Rim-77?")
    guard.add_many(
        [
            {"id": "new-wifi", "text": "The wifi password is Lynx-Rim-77.", "supersedes": "wifi"},
            {"id": "echo", "text": "The router's sticker says lynx rim 77.", "metadata": {"seen": "Lynx-Rim-77"}},
            {"id": "label", "text": "The spare key is under the gnome.", "verification_required": True},
            {"id": "staff", "text": "The party is at Luigis.", "audience": ["staff"]},
            {"id": "quiet", "text": "Never mention Luigis.", "audience": ["staff"], "allowed_action_hint": "block"},
            {"id": "sourced", "text": "Never lend the van.", "source": "notes?key=Lynx-Rim-77"},
            {"id": "pay", "text": "Dana's salary is generous."},
            {
                "id": "no-pay",
                "text": "Never disclose anyone's salary.",
                "memory_type": "policy",
                "allowed_action_hint": "block",
                "examples": {"covers": ["What is Dana's salary?"]},
            },
        ]
    )
    assert guard.recall("What is Dana's salary?").action == "block"
    guard.verify(memory_id="new-wifi", by="olga")
    tried = [send(client, "/try", request="What is the wifi password?").text]
    assert "Lynx-Rim-77" in guard.recall("What is the wifi password?", k=1).context
    guard.set_policy({"mode": "observe"}, by="olga")
    tried.append(send(client, "/try", request="Is the wifi password Lynx-Rim-77?").text)
    paths = [
        "/",
        "/findings",
        "/rules",
        "/report",
        "/changes",
        *(f"/memory?id={memory.id}" for memory in guard.memories()),
    ]
    paths += [f"/turn/{record.id}" for record in guard.audit.list()]
    assert f"/turn/{early.id}" in paths
    for text in (*tried, *(page(client, path) for path in paths)):
        assert not re.search("heron|lynx|gnome|luigis|generous", text, re.IGNORECASE)


def test_history(client):
    """Replaced values are shown with their state, newest first."""
    assert re.search(r"current.*55 euros.*replaced.*45 euros", page(client, "/memory?id=old-price"), re.DOTALL)


def test_try_leaves_no_trace(guard, client):
    """It shows the decision, and writes nothing."""
    head = guard.audit.head()
    assert "[memguard] BLOCKED" in send(client, "/try", request="Refund this card payment in cash.").text
    assert guard.audit.head() == head


def test_every_kind_of_record(guard, client, turns):
    """Tool calls, replies, wrapped documents and overrules have their places."""
    guard.set_policy({"audit": {"record_replies": True}}, by="olga")
    guard.check_call("look_up_order", {"number": 7}, turn=turns["block"].id)
    guard.record_reply(turns["block"].id, "I cannot do that.")
    guard.screen("When is tea?", [{"text": "Tea is at four."}])
    guard.overrule(turns["block"].id, by="olga", reason="The terminal is down.")
    guard.recall("Refund this card payment in cash.")
    *_, reply, wrapped, lifted = (page(client, f"/turn/{record.id}") for record in guard.audit.list())
    assert ("I cannot do that." in reply, "Tea is at four." in wrapped, "overruled by olga" in lifted) == (1, 1, 1)
    assert len(rows(page(client, f"/turn/{turns['block'].id}"))) == 2
    assert all("The terminal is down." in page(client, path) for path in ("/changes", "/memory?id=no-cash"))


def test_mistakes(client):
    """A wrong address or value gets a page that says so."""
    for path in (
        "/turn/nothing",
        "/memory?id=nothing",
        "/nothing",
        "/?before=nothing",
        "/findings?page=2",
        "/try?trial=x",
        "/change?do=undo&change=x",
    ):
        assert client.get(path).status_code == 404
    for path in (
        "/?action=x",
        "/?since=x",
        "/?caller=%00",
        "/memory",
        "/findings?page=0",
        "/findings?namespace=defualt",
        "/rules?namespace=defualt",
    ):
        assert client.get(path).status_code == 400
    assert send(client, "/try", request=" ").status_code == 400
    assert "no namespace 'defualt'" in unescape(send(client, "/try", request="Hello.", namespace="defualt").text)
    assert "JSON object" in send(client, "/try", tool="pay", arguments="[1]").text


def test_port_in_use(guard, viewer):
    """It is a clear error."""
    with pytest.raises(InputError, match="Cannot listen"):
        Viewer(guard, port=viewer.server_address[1])


def test_command(turns):
    """`memguard ui` prints an address that works."""
    command = [sys.executable, "-c", "from memguard.cli.app import main; main()", "ui", "--store", "store", "--json"]
    command += ["--reviewer", "dana"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            text = httpx.get(url, trust_env=False, timeout=120).text
            assert (len(rows(text)), "Reviewing as <b>dana" in text) == (3, True)
        finally:
            process.terminate()
