"""What a turn on PostgreSQL waits for, and how often it goes to the server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from memguard import writing
from memguard.admin import erasure
from memguard.index.deriving import derive
from memguard.storage.postgres.connection import Connection
from tests.storage.support import ids, turns

pytestmark = pytest.mark.servers


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def round_trips(monkeypatch):
    sent, send = [], Connection.send
    monkeypatch.setattr(Connection, "send", lambda *arguments: sent.append(1) or send(*arguments))

    def count(call, *arguments, **options):
        sent.clear()
        call(*arguments, **options)
        return len(sent)

    return count


def test_round_trips_are_few_and_grow_with_batches_of_rows(url, opener, round_trips):
    guard = opener(url)
    guard.add_many(turns(5))
    for prefix in ("first", "second"):
        guard.add_many(turns(1, prefix))
        guard.recall("crate t1")
    assert round_trips(guard.recall, "crate t1") == 3
    assert round_trips(guard.add_many, turns(1, "u")) <= 9
    assert round_trips(guard.add_many, turns(1_000, "v", namespace="big")) <= 50
    for n in range(40):
        guard.recall(f"crate v{n}", namespace="big")
    assert round_trips(guard.erase_namespace, "big") <= 50


def test_a_turn_does_not_wait_for_an_import(url, opener):
    """Neither in another process nor in the importing one."""
    importer, other = opener(url), opener(url)
    importer.add_many(turns(3))
    store, memories = importer._store, writing.as_memories(turns(3, "u"))
    derived = derive(memories, store.embedder, store.reader)
    with ThreadPoolExecutor(1) as pool, store.database.write() as transaction:
        writing.append(store, transaction, memories, derived)
        transaction.read("SELECT 1")
        for guard in (other, importer):
            assert sorted(ids(pool.submit(guard.recall, "crate on a shelf").result(20))) == ["t0", "t1", "t2"]
    assert (len(other.memories()), other.audit.verify().ok, other.audit.verify().records) == (6, True, 2)


@pytest.mark.parametrize(
    "erase",
    [
        lambda guard: guard.erase("t1", namespace="a"),
        lambda guard: guard.erase_namespace("a"),
        lambda guard: guard.erase_person(matching="crate t1", confirm=True),
    ],
)
def test_a_turn_during_an_erasure_does_not_wait_and_is_erased_too(url, opener, monkeypatch, erase):
    eraser, other, delete, during = opener(url), opener(url), erasure._delete, []
    eraser.add_many([*turns(2, namespace="a"), *turns(1, "u", namespace="b")])

    def delete_then_recall(transaction, *arguments):
        delete(transaction, *arguments)
        transaction.read("SELECT 1")
        during.extend([other.recall("crate t1", namespace="a"), other.recall("crate u0", namespace="b")])

    monkeypatch.setattr(erasure, "_delete", delete_then_recall)
    assert erase(eraser).audit_records == 1
    assert "t1" in ids(during[0])
    assert [record.id for record in other.audit.list()] == [during[1].id]
    assert other.audit.verify()


def test_turns_and_changes_of_many_workers_make_sound_chains(url, opener):
    """No record that stands names a memory that was erased while its turn was under way."""
    guards = [opener(url) for _ in range(3)]
    guards[0].add_many(turns(12))

    def change():
        for n in range(6):
            guards[0].add_many(turns(1, f"u{n}x"))
            guards[0].erase(f"t{n}")

    with ThreadPoolExecutor(3) as pool:
        changing = pool.submit(change)

        def ask(guard):
            while not changing.done():
                guard.recall("crate t0 t1 t2 t3 t4 t5", k=1)
            guard.recall("crate t9", k=1)

        list(pool.map(ask, guards[1:]))
        changing.result()
    named = {item.memory_id for record in guards[0].audit.list(limit=999) for item in record.evidence}
    assert "t9" in named
    assert named.isdisjoint(f"t{n}" for n in range(6))
    assert guards[0].audit.verify()
