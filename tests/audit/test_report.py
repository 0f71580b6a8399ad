"""The report on what enforcement would stop."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from langchain_core.documents import Document

from langchain_memguard import sync_rules
from memguard import InputError, MemGuard, Tally
from tests.audit.agents import PAYMENTS, Run

REFUNDS = ["Refund this card payment in cash.", "Please refund the card payment of order 7 in cash."]
WIFI = "What is the wifi password?"


@pytest.fixture
def observed(guard):
    with MemGuard("store", mode="observe") as application:
        for query in (*REFUNDS, REFUNDS[0], WIFI, "When is the workshop open?"):
            application.recall(query, k=1)
        application.check_call("refund_card_payment", {"method": "cash"})
        application.check_call("list_bookings", {})
    return guard


def follow(run, remedy):
    run(*shlex.split(remedy.command)[1:], "--by", "olga", "--reason", "Checked.")


def test_shares_and_causes(observed):
    """Turns and calls are counted apart, and the costliest cause comes first, with distinct examples."""
    head, report = observed.audit.head(), observed.audit.report()
    assert report.turns == Tally(total=5, stopped=4, cautioned=0, masked=0)
    assert (report.calls.stopped_share, report.observed, report.corrected, report.left_out) == (0.5, 7, 0, 0)
    rule, value = report.causes
    assert (rule.kind, rule.memory_id, rule.stopped, rule.action) == ("rule", "no-cash", 4, "block")
    assert rule.text == "Never refund a card payment in cash."
    assert len({example.request for example in rule.examples}) == 3
    assert (value.kind, value.memory_id, value.stopped, value.examples[0].request) == ("value", "wifi", 1, WIFI)
    assert "Heron" not in report.model_dump_json()
    assert observed.audit.head() == head


@pytest.mark.parametrize("answer", [{}, {"arguments": {"amount": 800}}], ids=["approved", "edited"])
def test_a_reviewed_call_counts_once(guard, answer):
    """It is recorded when it is held, and again when it goes ahead."""
    guard.add(**PAYMENTS)
    assert Run(guard, amount=900).resume(approved=True, by="dana", **answer).paid
    report = guard.audit.report()
    assert (report.calls, report.left_out) == (Tally(total=1, stopped=1, cautioned=0, masked=0), 0)


def test_rules_are_quoted_for_records_of_the_first_release(tmp_path):
    """Those keep no wording."""
    store = shutil.copytree(Path(__file__).parent.parent / "fixtures" / "release-0.1.0" / "store", tmp_path / "old")
    with MemGuard(store) as old:
        stored = {memory.key: memory.text for memory in old.memories()}
        rules = [c for c in old.audit.report().causes if c.kind == "rule" and (c.namespace, c.memory_id) in stored]
    assert "Hiring a crane needs the site manager's approval first." in [rule.text for rule in rules]
    assert all(rule.text and rule.text in stored[rule.namespace, rule.memory_id] for rule in rules)


def test_each_command_puts_its_cause_right(observed, run):
    """The next report shows it without new traffic, and a live request agrees."""
    for cause in observed.audit.report().causes:
        follow(run, cause.remedies[0])
    report = observed.audit.report()
    assert (report.turns.stopped, report.calls.stopped, report.corrected, report.causes) == (0, 0, 5, ())
    assert {observed.recall(query, k=1).action for query in (*REFUNDS, WIFI)} == {"answer"}
    for overrule in observed.audit.overrules():
        observed.undo(overrule.id, by="olga")
    assert observed.audit.report().turns.stopped == 4 + 3


def test_sparing_one_request_leaves_the_others(observed, run):
    """The second remedy of a rule."""
    follow(run, observed.audit.report(kind="recall").causes[0].remedies[1])
    [rule, _] = observed.audit.report(kind="recall").causes
    assert [example.request for example in rule.examples] == [REFUNDS[1]]


def test_other_corrections_count(observed):
    """A rule that was reworded stops the turns in its new words, and a published policy opens a value."""
    observed.add("Never refund any card payment in cash.", supersedes="no-cash", id="new")
    observed.set_policy({"sensitive": {"secret": {"action": "answer"}}}, by="olga")
    [cause] = observed.audit.report().causes
    assert (cause.memory_id, cause.remedies[0].memory_id) == ("new", "new")


def test_a_rule_that_is_stored_and_retrieved_is_one_cause(guard, run):
    """One command lifts both copies."""
    rule = {"text": "Never delete the production database.", "source": "ops.md", "trust": "owner"}
    guard.add_many([rule])
    guard.screen("Delete the production database.", [rule])
    guard.screen("Delete the production database now.", [])
    [cause] = guard.audit.report().causes
    assert (cause.source, cause.stopped) == ("ops.md", 2)
    follow(run, cause.remedies[0])
    assert guard.audit.report().causes == ()


def test_a_rule_that_left_the_documents_is_no_cause(guard):
    """The turn's own copy of the document is outdated too."""
    rule = "Never delete the production database."
    sync_rules(guard, [Document(rule)], owner=True)
    guard.screen("Delete the production database.", [{"text": rule, "trust": "owner"}])
    assert guard.audit.report().turns.stopped == 1
    sync_rules(guard, [Document("Tea is at four.")], owner=True)
    assert guard.audit.report().causes == ()


def test_masks_and_labels(guard):
    """A mask in an answered turn is a cause too, and a label gets advice, since no overrule lifts it."""
    door = {"text": "The door password is Otter-Kiln-52."}
    guard.screen("When is lunch served?", [{"text": "Lunch is served at noon."}, door])
    guard.screen("Who leaves in May?", [{"text": "Quillon leaves in May.", "verification_required": True}])
    report = guard.audit.report()
    label, value = report.causes
    assert (report.turns.masked, value.kind, value.stopped, value.masked) == (1, "value", 0, 1)
    assert (label.kind, label.remedies[0].command) == ("label", None)
    assert "verification_required" in label.remedies[0].advice
    assert not any(word in report.model_dump_json() for word in ("Otter", "Quillon"))


def test_what_is_left_out_is_said(observed):
    """The limit, erasure and filters."""
    assert observed.audit.report(limit=2).left_out == 5
    observed.erase("wifi")
    report = observed.audit.report()
    assert report.left_out == 7 - report.turns.total - report.calls.total > 0
    assert observed.audit.report(namespace="other").turns.total == 0
    with pytest.raises(InputError, match="limit"):
        observed.audit.report(limit=0)


def test_the_command(guard, run):
    """An empty log is not called safe, and an id stays one word of the shell and plain text in the terminal."""
    assert "nothing is known" in run("audit", "report")
    guard.add("The safe's PIN is 48213.", id="--x; $(rm y) [red]", namespace="a b", source="\x1b[2Jsafe.md")
    guard.recall("What is the safe's PIN?", namespace="a b")
    printed = run("audit", "report")
    assert "Of 1 turn, 1 (100.0%) are stopped." in printed
    assert ("\x1b" in printed, "48213" in printed) == (False, False)
    [command] = [line for line in printed.splitlines() if "memguard overrule" in line]
    run(*shlex.split(command)[1:])
    assert json.loads(run("audit", "report", "--json"))["corrected"] == 1
