"""Verification of both chains, and retention."""

import hashlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from memguard import InputError, MemGuard, Policy, StoreError
from memguard.storage import audit_log, policies
from memguard.storage.retention import Retention

DROP_LAST = (
    "DELETE FROM audit WHERE seq = 3; DELETE FROM audit_bodies WHERE seq = 3; DELETE FROM audit_tags WHERE seq = 3"
)


def edit(script):
    with closing(sqlite3.connect("store/memguard.sqlite3")) as database:
        database.executescript(script)


def test_empty_store():
    """A store with nothing in it is intact, under its own head too."""
    with MemGuard() as guard:
        assert guard.audit.verify(guard.audit.head())


@pytest.mark.parametrize(
    ("damage", "part", "seq", "words"),
    [
        ("UPDATE audit SET action = 'answer' WHERE seq >= 2", "audit", 2, "its hash"),
        ("UPDATE audit_bodies SET body = replace(body, 'raj', 'ana')", "audit", 2, "its digest"),
        ("DELETE FROM audit WHERE seq = 2", "audit", 2, "is missing"),
        ("DELETE FROM audit_bodies WHERE seq = 2", "audit", 2, "no erasure or retention"),
        ("DELETE FROM audit_bodies WHERE seq = 1; UPDATE audit SET at = '' WHERE seq = 3", "audit", 1, "lost"),
        ("DELETE FROM audit_tags WHERE value = 'raj'", "audit", 2, "filed wrongly"),
        ("UPDATE policies SET body = replace(body, 'enforce', 'observe')", "policies", None, "its version"),
        ("DELETE FROM policies", "audit", 1, "which is gone"),
        ("UPDATE event_bodies SET body = replace(body, 'Never', 'Always')", "ledger", 3, "its digest"),
        ("UPDATE event_bodies SET namespace = 'other' WHERE seq = 3", "ledger", 3, "another namespace"),
        ("DELETE FROM event_bodies WHERE seq = 3", "ledger", 3, "no erasure"),
        ("UPDATE events SET kind = 'retract' WHERE seq = 3", "ledger", 3, "its hash"),
        ("DELETE FROM events WHERE seq = 5", "ledger", 5, "saw it"),
    ],
)
def test_damage_is_named(guard, turns, damage, part, seq, words):
    """Each kind of edit is found, at the first record that it touched."""
    assert guard.audit.verify()
    edit(damage)
    result = guard.audit.verify()
    assert not result
    assert (result.fault.part, result.fault.seq) == (part, seq)
    assert words in str(result.fault)


def test_head(guard, turns):
    """Only a head kept elsewhere shows that the end was cut off or rewritten. Later records do no harm."""
    earlier = guard.audit.head()
    record = guard.audit.show(turns["block"].id)
    edit(DROP_LAST)
    assert guard.audit.verify()
    assert "cut off" in str(guard.audit.verify(earlier).fault)
    with guard._store.database.write() as transaction:
        audit_log.append(transaction, record.model_copy(update={"request": "Something else."}))
    assert "rewritten" in str(guard.audit.verify(earlier).fault)
    later = guard.audit.head()
    guard.recall("When is the workshop open?")
    assert guard.audit.verify(later)
    with pytest.raises(InputError, match="not a head"):
        guard.audit.verify(later[:-1])


def test_erasure_is_accounted_for(guard, turns):
    """Erasures leave the chains intact, and do not excuse what goes missing beside them."""
    guard.verify(turns["verify_first"].id, by="olga")
    guard.add("Tea is at four.", namespace="kitchen")
    guard.recall("When is tea?", namespace="kitchen")
    head = guard.audit.head()
    guard.erase("wifi")
    guard.erase_namespace("kitchen")
    result = guard.audit.verify(head)
    assert (result.ok, result.records_erased, result.events_erased) == (True, 2, 3)
    edit("DELETE FROM audit_bodies WHERE seq = 3")
    assert guard.audit.verify().fault.id == turns["block"].id
    edit("DELETE FROM event_bodies WHERE seq = 3")
    assert guard.audit.verify().fault.part == "ledger"


def test_erasing_a_person_keeps_the_account(guard, turns):
    """Even a search for the words of the ledger's own notes leaves earlier removals accounted for."""
    guard.erase_person(caller="raj", confirm=True)
    guard.erase_person(matching="erasure", confirm=True)
    result = guard.audit.verify()
    assert (result.ok, result.records_erased) == (True, 1)


def test_damaged_record(guard, turns):
    """Reading it is a clear error that quotes nothing, and it can still be erased."""
    edit("UPDATE audit_bodies SET body = 'private {' WHERE seq = 2")
    with pytest.raises(StoreError, match="audit verify") as caught:
        guard.audit.list()
    assert caught.value.__context__ is None
    guard.erase("wifi")
    assert len(guard.audit.list()) == 2


def test_verify_while_in_use(guard, turns):
    """Recalls and erasures by another guard raise no false alarm."""

    def work():
        with MemGuard("store") as other:
            for _ in range(8):
                memory = other.add("Tea is at four.")
                other.recall("When is tea?")
                other.erase(memory.id)

    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        while not working.done():
            assert guard.audit.verify().fault is None
        working.result()
    assert guard.audit.verify().records_erased == 8


def test_recipe(guard, turns):
    """The documented recipe, written out afresh, gives the head."""
    previous = "0" * 64
    with closing(sqlite3.connect("store/memguard.sqlite3")) as database:
        query = "SELECT seq, id, at, kind, action, salt, body FROM audit JOIN audit_bodies USING (seq) ORDER BY seq"
        for *columns, salt, body in database.execute(query):
            digest = hashlib.sha256(f"{salt}\n{body}".encode()).hexdigest()
            previous = hashlib.sha256("\n".join(map(str, [previous, *columns, digest])).encode()).hexdigest()
    assert guard.audit.head().startswith(f"audit:3:{previous},")


@pytest.fixture
def aged(guard, turns):
    """A store whose first 250 records are 40 days old, and whose last is new."""
    record = guard.audit.show(turns["block"].id)
    with MemGuard("aged") as aged:
        with aged._store.database.write() as transaction:
            policies.keep(transaction, Policy())
            for number in range(250):
                changes = {"id": f"old{number}", "at": record.at - timedelta(40), "position": 0}
                audit_log.append(transaction, record.model_copy(update=changes))
        aged.recall("Anything new?")
        yield aged


def test_prune(aged):
    """Old content leaves the files, newer content stays, and the earlier head still holds."""
    head = aged.audit.head()
    with pytest.raises(InputError, match="for ever"):
        aged.audit.prune()
    assert aged.audit.prune(41) == 0
    aged.set_policy({"audit": {"retention_days": 30}}, by="olga")
    assert aged.audit.prune() == 250
    assert [record.request for record in aged.audit.list()] == ["Anything new?"]
    assert not any(b"card payment" in file.read_bytes() for file in Path("aged").iterdir() if file.is_file())
    result = aged.audit.verify(head)
    assert (result.ok, result.records, result.records_expired) == (True, 251, 250)


def test_retention_ticks(aged):
    """A tick does nothing without a retention, and otherwise a bounded part of the backlog."""
    retention, left = Retention(aged._store.database), []
    for days in (None, 50, 30, 30):
        retention.tick(Policy(audit={"retention_days": days}))
        left.append(len(aged.audit.list(limit=999)))
    assert left == [251, 251, 51, 1]
