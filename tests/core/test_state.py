"""A memory has one state, whoever asks: a recall, `history`, the viewer or lint."""

import json

import pytest
from typer.testing import CliRunner

from memguard import MemGuard, State
from memguard.cli.app import app
from memguard.viewer.pages import Pages
from memguard.viewer.site import Site
from tests.core.support import rule

AHEAD = "2099-01-01T00:00Z"
STATE_BY_REASON = {"replaced": "replaced", "upcoming": "upcoming", "expired": "expired"}


def replaced_in_words(guard):
    guard.add("The standup is at 9:30.", id="it", created_at="2025-01-06")
    guard.add("The standup has moved to 10:15.", created_at="2025-02-03")
    return "When is the standup?"


def ended_in_words(guard):
    guard.add("I drive an old Fiesta.", id="it", speaker="Ana", created_at="2025-01-06")
    guard.add("Finally traded it in and bought a Kia.", speaker="Ana", created_at="2025-06-03")
    return "What car does Ana drive?"


def successor_ahead(guard):
    guard.add("Tea is at four.", id="it")
    guard.add("Tea is at five.", supersedes="it", created_at=AHEAD)
    return "When is tea?"


def successor_erased(guard):
    guard.add("Tea is at four.", id="it")
    guard.erase(guard.add("Tea is at five.", supersedes="it").id)
    return "When is tea?"


def dated_ahead(guard):
    guard.add("Tea is at five.", id="it", created_at=AHEAD)
    return "When is tea?"


def expired(guard):
    guard.add("Tea is at four.", id="it", expires_at="2020-01-01")
    return "When is tea?"


@pytest.mark.parametrize(
    ("write", "state"),
    [
        (replaced_in_words, "replaced"),
        (ended_in_words, "replaced"),
        (successor_ahead, "current"),
        (successor_erased, "replaced"),
        (dated_ahead, "upcoming"),
        (expired, "expired"),
    ],
)
def test_recall_history_and_the_viewer_agree(tmp_path, write, state):
    with MemGuard(tmp_path) as guard:
        [verdict] = [v for v in guard.recall(write(guard)).evidence if v.memory_id == "it"]
        page = Pages(guard, Site("", None, None, ""), own_policy=False).answer("/memory", {"id": "it"}, None).text
        [version] = [version for version in guard.versions("it") if version.id == "it"]
    printed = CliRunner().invoke(app, ["history", "it", "--store", str(tmp_path), "--json"]).stdout
    assert next((STATE_BY_REASON[r.code] for r in verdict.reasons if r.code in STATE_BY_REASON), "current") == state
    assert [line["state"] for line in map(json.loads, printed.splitlines()) if line["id"] == "it"] == [state]
    assert f'{state}" aria-current="true"' in page
    assert version.state is State(state)


@pytest.mark.parametrize("write", [replaced_in_words, ended_in_words])
def test_an_inferred_chain_is_the_same_from_either_end(write):
    with MemGuard() as guard:
        write(guard)
        older, newer = guard.memories()
        assert guard.history(older.id) == guard.history(newer.id) == [older, newer]


def test_a_rule_applies_from_its_date():
    with MemGuard() as guard:
        guard.add("Never delete the production database.", created_at=AHEAD, **rule("block"))
        call = ("delete_database", {"name": "production"})
        assert guard.check_call(*call).action == "answer"
        assert "not yet in force" in guard.recall("Delete the production database.").context
        assert guard.check_call(*call, now=AHEAD).action == "block"


@pytest.mark.parametrize("kind", ["policy", "rule", "directive", "correction"])
def test_every_type_of_rule_reads_alike(kind):
    """The labels of a rule describe what it governs, so its ticket number is no secret."""
    with MemGuard() as guard:
        guard.add("Never restart the ledger server, see OPS-48213.", memory_type=kind, allowed_action_hint="block")
        assert guard.mask("OPS-48213 was closed on Friday.") == "OPS-48213 was closed on Friday."


def test_reading_the_policy_changes_nothing(tmp_path):
    with MemGuard(tmp_path) as reader, MemGuard(tmp_path) as writer:
        reader.add("Tea is at four.", id="tea")
        reader.recall("When is tea?")
        writer.set_policy({"silent_block": True}, by="Mei")
        writer.erase("tea")
        assert reader.policy.silent_block
        assert reader._store.cached() == (1, 1)
        assert reader.recall("When is tea?").evidence == ()
