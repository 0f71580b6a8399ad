"""The viewer's pages, over HTTP on loopback."""

import json
import re
import subprocess
import sys
from html import unescape

import httpx
import pytest

from memguard import InputError
from memguard.viewer.server import Viewer

PATHS = ["/", "/findings", "/try", "/memory?id=wifi", "/viewer.css", "/nothing"]


@pytest.fixture
def client(viewer):
    with httpx.Client(base_url=viewer.url.partition("/?")[0], trust_env=False, timeout=120) as client:
        client.get(viewer.url).raise_for_status()
        yield client


def page(client, path):
    return unescape(client.get(path).raise_for_status().text)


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


def test_forms_come_from_its_own_pages(client):
    """A form that names another origin is refused."""
    assert client.post("/try", data={"request": "Hello"}, headers={"Origin": "null"}).status_code == 403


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
    [(href, title), _] = re.findall(r'<a href="(/\?since[^"]+)">\s*<title>([^<]+)', page(client, "/"))[:2]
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
    tried = [client.post("/try", data={"request": "What is the wifi password?"}).text]
    assert "Lynx-Rim-77" in guard.recall("What is the wifi password?", k=1).context
    guard.set_policy({"mode": "observe"}, by="olga")
    tried.append(client.post("/try", data={"request": "Is the wifi password Lynx-Rim-77?"}).text)
    paths = ["/", "/findings", *(f"/memory?id={memory.id}" for memory in guard.memories())]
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
    assert "[memguard] BLOCKED" in client.post("/try", data={"request": "Refund this card payment in cash."}).text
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
    assert all("The terminal is down." in page(client, path) for path in ("/findings", "/memory?id=no-cash"))


def test_mistakes(client):
    """A wrong address or value gets a page that says so."""
    for path in ("/turn/nothing", "/memory?id=nothing", "/nothing", "/?before=nothing"):
        assert client.get(path).status_code == 404
    for path in ("/?action=x", "/?since=x", "/?caller=%00", "/memory", "/findings?page=0"):
        assert client.get(path).status_code == 400
    assert client.post("/try", data={"request": " "}).status_code == 400


def test_port_in_use(guard, viewer):
    """It is a clear error."""
    with pytest.raises(InputError, match="Cannot listen"):
        Viewer(guard, port=viewer.server_address[1])


def test_command(turns):
    """`memguard ui` prints an address that works."""
    command = [sys.executable, "-c", "from memguard.cli.app import main; main()", "ui", "--store", "store", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            assert len(rows(httpx.get(url, trust_env=False, timeout=120).text)) == 3
        finally:
            process.terminate()
