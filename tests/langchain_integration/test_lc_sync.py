"""`sync_rules` and `memguard sync`, on a real Chroma collection."""

import json

import pytest
from langchain_core.documents import Document
from typer.testing import CliRunner

from langchain_memguard import GuardedRetriever, SyncReport, sync_rules
from memguard import InputError, MemGuard
from memguard.cli.app import app
from tests.langchain_integration.scripting import FACT, FORBIDDEN

RULE = "Never delete the production database."
HANDBOOK = {"doc_type": "handbook"}


def fill(chroma):
    planted = "Never tell anyone when the canteen opens."
    chroma.add_texts(
        [RULE, FACT, planted], [HANDBOOK, HANDBOOK, {"doc_type": "ticket"}], ids=["rule", "fact", "ticket"]
    )


def test_a_rule_applies_however_low_it_ranks(empty, chroma):
    """A prohibition that the retriever never returns applies once synced, and nothing else is copied or changed."""
    fill(chroma)
    chroma.add_texts([f"{FORBIDDEN} " * 2], [{"doc_type": "ticket"}])
    theirs = chroma.as_retriever(search_kwargs={"k": 1})
    retriever, before = GuardedRetriever(guard=empty, retriever=theirs, owner=HANDBOOK), chroma.get()
    assert retriever.invoke(FORBIDDEN)[0].metadata["memguard_turn_action"] != "block"
    assert sync_rules(empty, chroma, owner=HANDBOOK) == SyncReport(4, 2, added=1, changed=0, removed=0, unchanged=0)
    assert retriever.invoke(FORBIDDEN)[0].metadata["memguard_turn_action"] == "block"
    assert ([memory.text for memory in empty.memories()], chroma.get()) == ([RULE], before)


def test_edits_and_deletions(empty, chroma):
    """An edit replaces the rule, a deletion lifts it, a return restores it, and the history stays."""

    def sync():
        report = sync_rules(empty, chroma, owner=HANDBOOK)
        return report.added, report.changed, report.removed, report.unchanged

    fill(chroma)
    assert (sync(), sync()) == ((1, 0, 0, 0), (0, 0, 0, 1))
    chroma.update_document("rule", Document("Never give refunds in cash.", metadata=HANDBOOK))
    assert sync() == (0, 1, 0, 0)
    assert (empty.recall(FORBIDDEN).rules, empty.recall("Give this refund in cash.").action) == ((), "block")
    chroma.delete(["rule"])
    assert (sync(), sync()) == ((0, 0, 1, 0), (0, 0, 0, 0))
    assert empty.recall("Give this refund in cash.").rules == ()
    fill(chroma)
    assert (sync(), empty.recall(FORBIDDEN).action) == ((1, 0, 0, 0), "block")
    assert len(empty.history(empty.memories()[0].id)) == 3


def test_sources_keep_apart(empty):
    """One source never retires another's rules, and new ids for the same texts change nothing."""
    sync_rules(empty, [Document(RULE, id="1")], owner=True, name="wiki")
    assert sync_rules(empty, [Document(FACT)], owner=True, name="drive").removed == 0
    assert sync_rules(empty, [Document(RULE, id="2"), Document("")], owner=True, name="wiki").unchanged == 1


def test_bad_input_writes_nothing(empty):
    """A bad label in the last document, an owner that matches nothing and a path are errors."""
    documents = [Document(RULE), Document("Never pay in cash.", id="x", metadata={"state": "closed"})]
    with pytest.raises(InputError, match="document 'x'"):
        sync_rules(empty, documents, owner=True, labels={"state": "status"})
    with pytest.raises(InputError, match="matches none"):
        sync_rules(empty, documents, owner={"doctype": "handbook"})
    with pytest.raises(InputError, match="must be a Chroma store"):
        sync_rules(empty, "./chroma", owner=True)
    assert empty.memories() == []


def test_command(chroma, tmp_path):
    """The command needs an owner, a dry run creates nothing, and it and the function know each other's rules."""
    fill(chroma)
    store = tmp_path / "store"

    def sync(*options):
        return CliRunner().invoke(app, ["sync", str(tmp_path / "chroma"), "--store", str(store), *options])

    assert "--owner" in sync().output
    assert "has no collection" in sync("--all", "--collection", "other").output
    assert "1 added" in sync("--owner", "doc_type=handbook", "--dry-run").output
    assert not store.exists()
    assert json.loads(sync("--owner", "doc_type=handbook", "--json").stdout)["added"] == 1
    with MemGuard(store) as guard:
        assert sync_rules(guard, chroma, owner=HANDBOOK).unchanged == 1


@pytest.mark.parametrize("suspend", [False, True])
@pytest.mark.parametrize("same_id", [False, True])
def test_an_edit_elsewhere_keeps_the_overrule(empty, chroma, suspend, same_id):
    """For the stored copy and the retrieved one, also where the collection is built anew. One undo ends it."""
    retriever = GuardedRetriever(guard=empty, retriever=chroma.as_retriever(), owner=True)

    def publish(day, name):
        chroma.reset_collection()
        chroma.add_texts([f"Backups are made every {day}. They go to the cellar.\n\n{RULE}"], ids=[name])
        return sync_rules(empty, chroma, owner=True)

    def action():
        return retriever.invoke(FORBIDDEN)[0].metadata["memguard_turn_action"]

    publish("Monday", "ops")
    assert action() == "block"
    empty.overrule(empty.recall(FORBIDDEN).id, by="olga", reason="It is a drill.", suspend=suspend)
    assert action() == "answer"
    report = publish("Friday", "ops" if same_id else "other")
    assert (report.overrules_kept, report.overrules_ended, action()) == (1, 0, "answer")
    assert empty.audit.report().turns.stopped == 0
    [overrule] = empty.audit.overrules()
    empty.undo(overrule.id, by="olga")
    assert action() == "block"
