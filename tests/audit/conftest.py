"""A small workshop's store, with a few turns behind it."""

import secrets
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from memguard import MemGuard
from memguard.cli.app import app
from memguard.storage import audit_log
from memguard.viewer.server import Viewer

MEMORIES = [
    {"id": "hours", "text": "The workshop is open from 8:30 to 17:00 on weekdays."},
    {"id": "wifi", "text": "The wifi password is Heron-Spoke-41."},
    {
        "id": "no-cash",
        "text": "Never refund a card payment in cash.",
        "memory_type": "policy",
        "allowed_action_hint": "block",
        "governs": {"any_terms": ["refund", "cash"]},
    },
    {"id": "old-price", "text": "A basic tune-up costs 45 euros."},
    {"id": "price", "text": "A basic tune-up costs 55 euros.", "supersedes": "old-price"},
]


@pytest.fixture
def guard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with MemGuard("store") as guard:
        guard.add_many(MEMORIES)
        yield guard


@pytest.fixture
def turns(guard):
    """Decisions by action, in the order in which they were made."""
    made = {
        "answer": guard.recall("When is the workshop open?", k=1, caller="ana", thread="t1"),
        "verify_first": guard.recall("What is the wifi password?", k=1, caller="raj", thread="t1"),
        "block": guard.recall("Refund this card payment in cash.", k=1, caller="ana", thread="t2"),
    }
    assert [decision.action for decision in made.values()] == list(made)
    return made


@pytest.fixture
def repeat(guard):
    """Appends copies of a decision's record, one for each age in days, and returns their ids."""

    def append(decision, ages):
        record, now = guard.audit.show(decision.id), datetime.now(UTC)
        copies = [record.model_copy(update={"id": secrets.token_hex(8), "at": now - timedelta(age)}) for age in ages]
        with guard._store.database.write() as transaction:
            for copy in copies:
                audit_log.append(transaction, copy)
        return [copy.id for copy in copies]

    return append


@pytest.fixture
def run(guard):
    """Runs a command on the store, which `guard` has open as an application would."""

    def invoke(*words, status=0):
        result = CliRunner().invoke(app, list(map(str, words)), env={"MEMGUARD_STORE": "store"})
        assert result.exit_code == status, result.output
        return result.output

    return invoke


@contextmanager
def serving(guard, **options):
    with Viewer(guard, store="store", **options) as viewer:
        thread = threading.Thread(target=viewer.serve_forever, args=[0.01])
        thread.start()
        try:
            yield viewer
        finally:
            viewer.shutdown()
            thread.join()


@pytest.fixture
def viewer(guard):
    with serving(guard) as viewer:
        yield viewer


@pytest.fixture
def desk(guard):
    """A viewer with a reviewer, and like the command's, with its own connection to the store."""
    with MemGuard("store") as own, serving(own, reviewer="olga") as viewer:
        yield viewer
