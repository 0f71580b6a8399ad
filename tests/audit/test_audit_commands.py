"""The commands, run beside an application that has the store open."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from memguard import MemGuard
from memguard.admin import change_log

REFUND = "Refund this card payment in cash."
PASSWORD = "What is the wifi password?"


def test_list(run, turns, repeat):
    """JSON gives every record, one a line; people get the latest and a way to the rest."""
    copies = repeat(turns["block"], [0] * 25)
    lines = [json.loads(line) for line in run("audit", "list", "--json").splitlines()]
    assert [(line["id"], line["action"]) for line in lines[:3]] == [(d.id, action) for action, d in turns.items()]
    assert len(lines) == 28
    assert f"--before {copies[5]}" in run("audit", "list")
    assert len(run("audit", "list", "--before", copies[5], "--caller", "ana", "--since", "1h").splitlines()) == 7
    assert "No record" in run("audit", "list", "--until", "2d")


def test_follow(guard, turns):
    """Another process prints a turn as it happens."""
    command = [sys.executable, "-c", "from memguard.cli.app import main; main()", "audit", "list", "--follow"]
    with subprocess.Popen([*command, "-n", "1", "--json", "--store", "store"], stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["id"] == turns["block"].id
            assert guard.recall(PASSWORD).id == json.loads(process.stdout.readline())["id"]
        finally:
            process.terminate()


def test_show(guard, run, turns):
    """It gives the rule, its scores and reasons, what the model saw, and the tool calls that followed."""
    call = guard.check_call("look_up_order", {"number": 7}, turn=turns["block"].id)
    shown = run("audit", "show", turns["block"].id)
    for part in (REFUND, "no-cash: block", "applies ", "allowed_action_hint", "[memguard] BLOCKED", call.id):
        assert part in shown
    assert json.loads(run("audit", "show", turns["block"].id, "--json"))["followed_by"][0]["id"] == call.id


def test_text_stays_text(guard, run):
    """Markup is printed as written, control codes as escapes, and one record takes one line."""
    decision = guard.recall("[red]Tea[/red] \x1b[2J\nforged line")
    for output in (run("audit", "list"), run("audit", "show", decision.id), run("audit", "export", "--format", "csv")):
        assert "[red]Tea[/red] \\x1b[2J" in output
    assert len(run("audit", "list").splitlines()) == 1


def test_verify_chain(run, turns):
    """It exits with 0 on an intact store, and with 1 naming the first bad record."""
    head = run("audit", "head").strip()
    assert head in run("audit", "verify", "--head", head)
    with closing(sqlite3.connect("store/memguard.sqlite3")) as database, database:
        database.execute("UPDATE audit SET action = 'answer'")
    assert turns["verify_first"].id in run("audit", "verify", status=1)
    assert json.loads(run("audit", "verify", "--json", status=1))["fault"]["seq"] == 2


def test_stats_export_replay_and_prune(guard, run, turns):
    """Each has a readable form and a JSON one."""
    Path("new.toml").write_text('[sensitive.secret]\naction = "block"\n')
    guard.screen("When is tea?", [{"text": "Tea is at four."}])
    assert "by no-cash" in run("audit", "stats")
    assert json.loads(run("audit", "stats", "--json", "--caller", "ana"))["decisions"] == 2
    assert json.loads(run("audit", "export", "out.csv", "--json", "--action", "block"))["records"] == 1
    replayed = run("audit", "replay", "--policy", "new.toml")
    assert f"{turns['verify_first'].id} verify_first → block" in replayed
    assert "1 of 4 turns" in replayed
    assert json.loads(run("audit", "replay", "--today", "--json"))["skipped"] == {}
    assert "0 records" in run("audit", "prune", "--days", 1)


def test_overrule_and_undo(guard, run, turns):
    """An overrule reaches the application at once, is listed while it stands, and can be undone."""
    words = ("overrule", turns["block"].id, "--by", "olga", "--reason", "The terminal is down.", "--expires", "2h")
    [made] = json.loads(run(*words, "--json"))
    assert guard.recall(REFUND).action == "answer"
    assert "The terminal is down." in run("overrules")
    assert json.loads(run("overrules", "--json", "--namespace", "other")) == []
    assert change_log.overrules(guard._store.database, None, datetime.now(UTC) + timedelta(hours=3)) == []
    run("undo", made["id"], "--by", "olga")
    assert guard.recall(REFUND).action == "block"
    assert "No overrule" in run("overrules")
    assert guard.audit.verify()


def test_overrule_a_wrapped_document(guard, run):
    """The reading of a document that the store does not hold can be set aside."""
    documents = [{"text": "The guest door password is Otter-Kiln-52."}]
    decision = guard.screen("What is the guest door password?", documents)
    assert "is opened to" in run("overrule", decision.id, "--by", "olga", "--reason", "It is on a poster.")
    assert "Otter-Kiln-52" in guard.screen("What is the guest door password?", documents).context


def test_verify(guard, run, turns):
    """The value goes to that caller, once, within the time that the application's policy gives."""
    with MemGuard("store", policy={"verification_seconds": 86_400}) as application:
        decision = application.recall(PASSWORD, caller="raj")
    [made] = json.loads(run("verify", decision.id, "--by", "olga", "--json"))
    assert datetime.fromisoformat(made["expires_at"]) > datetime.now(UTC) + timedelta(hours=23)
    assert ["Heron" in guard.recall(PASSWORD, caller=who).context for who in ("ana", "raj", "raj")] == [0, 1, 0]
    assert "Verified wifi for ana" in run("verify", "--memory", "wifi", "--caller", "ana", "--by", "olga")
    assert "Heron" in guard.recall(PASSWORD, caller="ana").context
    assert "overrule" in run("verify", turns["block"].id, "--by", "olga", status=2)


def test_policy(guard, run, turns):
    """A shown policy can be edited, checked, published and undone, and each version is kept."""
    first = guard.policy.version
    Path("new.yaml").write_text(run("policy", "show").replace("mode: enforce", "mode: observe"))
    assert "mode: 'enforce' → 'observe'" in run("policy", "check", "new.yaml")
    made = json.loads(run("policy", "set", "new.yaml", "--by", "olga", "--reason", "A trial.", "--json"))
    assert not guard.recall(REFUND).enforced
    assert "by olga (in force): A trial." in run("policy", "versions")
    run("undo", made["id"], "--by", "olga")
    assert first in run("policy", "show")
    assert json.loads(run("policy", "show", made["version"], "--json"))["mode"] == "observe"
    listed = json.loads(run("policy", "versions", "--json"))
    assert [(item["version"], item["undone"]) for item in listed] == [(first, False), (made["version"], True)]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("audit show nothing", "audit list"),
        ("audit list --since soonish", "such as 30m"),
        ("audit list --action blocked", "'block'"),
        ("audit verify --store elsewhere", "not a memguard store"),
        ("audit prune", "retention_days"),
        ("overrule --by olga --reason why", "--memory"),
        ("verify abc --caller ana --by olga", "already names"),
        ("undo 99 --by olga", "No standing"),
        ("policy show nothing", "policy versions"),
        ("policy set bad.toml --by olga", "mdoe"),
    ],
)
def test_mistakes(guard, run, words, advice):
    """A mistake gets advice and the status 2, and writes nothing."""
    Path("bad.toml").write_text('mdoe = "observe"')
    head = guard.audit.head()
    assert advice in run(*words.split(), status=2)
    assert guard.audit.head() == head
