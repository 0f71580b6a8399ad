"""What every backend promises."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from memguard import InputError, MemGuard, NotFoundError, Policy, StoreError, writing
from memguard.admin.reindex import reindex
from memguard.cli.app import app
from memguard.index.deriving import derive
from memguard.storage import events
from tests.storage.support import FORBIDDEN, RULE, WordHash, eventually, ids, turns

_SERVERS = [pytest.param(name, marks=pytest.mark.servers) for name in ("postgres", "pgbouncer")]
pytestmark = pytest.mark.parametrize("backend", ["sqlite", *_SERVERS], indirect=True)


def test_memories_come_back_as_they_were_written(worker):
    """Odd characters, SQL's own signs and metadata survive a reopening."""
    text = "It's 100% done? $1 \\ \x00 🦦 我对花生过敏"
    added = worker().add(text, id="a'?%s", namespace="li%", metadata={"n": [1, None, "\x00"]}, speaker="Zoë")
    assert worker().get("a'?%s", namespace="li%") == added


def test_a_batch_is_all_or_nothing(worker):
    """A taken id refuses the whole batch, and the store goes on working."""
    guard = worker()
    guard.add_many(turns(1))
    with pytest.raises(InputError, match="already taken"):
        guard.add_many([*turns(3, "u"), *turns(1)])
    guard.add_many(turns(1, "v"))
    assert [memory.id for memory in worker().memories()] == ["t0", "v0"]


def test_a_failed_statement_undoes_its_transaction(worker):
    """The error quotes no row."""
    database = worker()._store.database
    with pytest.raises(StoreError) as caught, database.write() as transaction:
        transaction.run("INSERT INTO policies VALUES (?, ?)", ("Otter-Kiln-52", "x"))
        transaction.run_many("INSERT INTO policies VALUES (?, ?)", [("Otter-Kiln-52", "y")])
    assert "Otter" not in str(caught.value)
    assert database.read("SELECT count(*) FROM policies WHERE version LIKE 'Otter%' OR body = '?'") == [(0,)]


def test_namespaces_never_mix(worker):
    """Names that LIKE or a collation would confuse are apart, and listed in one order."""
    names = ["Li_na", "li%", "li-na", "li_na", "li_na2"]
    guard = worker()
    guard.add_many([record for n, name in enumerate(names) for record in turns(1, f"n{n}x", namespace=name)])
    assert [ids(guard.recall("crate on a shelf", namespace=name)) for name in names] == [[f"n{n}x0"] for n in range(5)]
    assert [memory.namespace for memory in guard.memories()] == names


def test_a_rule_holds_on_every_workers_next_recall(worker):
    """The other worker had the namespace cached."""
    one, other = worker(), worker()
    one.add_many(turns(3))
    assert other.recall(FORBIDDEN).action == "answer"
    one.add(**RULE)
    assert other.recall(FORBIDDEN).action == "block"


def test_an_erasure_holds_on_every_workers_next_recall(worker):
    """Also for a whole namespace, and the chains still verify."""
    one, other = worker(), worker()
    one.add_many([*turns(3), *turns(2, "u", namespace="ana")])
    assert "t1" in ids(other.recall("crate t1", namespace=["default", "ana"]))
    one.erase("t1")
    one.erase_namespace("ana")
    assert sorted(ids(other.recall("crate t1 shelf", namespace=["default", "ana"]))) == ["t0", "t2"]
    with pytest.raises(NotFoundError):
        other.get("t1")
    assert other.audit.verify()


def test_a_slow_commit_is_not_passed_over(worker):
    """A writer that starts later cannot commit first, so no reader moves its position past the slow one's rule."""
    slow, quick, reader = worker(), worker(), worker()
    reader.add_many(turns(1))
    store, memories = slow._store, writing.as_memories([RULE])
    derived = derive(memories, store.embedder, store.reader)
    later = threading.Thread(target=quick.add_many, args=[turns(1, "u")])
    with store.database.write() as transaction:
        writing.append(store, transaction, memories, derived)
        later.start()
        later.join(1)
        assert [memory.id for memory in reader.memories()] == ["t0"]
    later.join()
    assert [memory.id for memory in reader.memories()] == ["t0", "rule", "u0"]
    assert reader.recall(FORBIDDEN).action == "block"


def test_a_verification_is_spent_by_one_worker_only(worker):
    """Four workers race for it."""
    guards = [worker() for _ in range(4)]
    guards[0].add("The vault code is Otter-Kiln-52.", id="vault", memory_type="credential")
    held = guards[0].recall("What is the vault code?")
    assert held.action == "verify_first"
    guards[0].verify(held.id, by="owner")
    with ThreadPoolExecutor(4) as pool:
        contexts = list(pool.map(lambda guard: guard.recall("What is the vault code?").context, guards))
    assert sum("Otter-Kiln-52" in context for context in contexts) == 1


def test_policies_and_overrules_reach_every_worker(worker):
    """And so does undoing them."""
    one, other = worker(), worker()
    one.add(**RULE)
    change = one.set_policy(Policy(silent_block=True), by="owner")
    [overrule] = one.overrule(other.recall(FORBIDDEN).id, by="owner", reason="drill", suspend=True)
    assert other.policy.silent_block
    assert other.recall(FORBIDDEN).action != "block"
    assert [standing.id for standing in other.audit.overrules()] == [overrule.id]
    one.undo(change, by="owner")
    one.undo(overrule.id, by="owner")
    assert not other.policy.silent_block
    assert other.recall(FORBIDDEN).action == "block"


def test_the_owners_tools_work(worker):
    """Each runs its own SQL."""
    guard = worker()
    guard.add_many([RULE, *turns(3)])
    guard.retract("t2")
    blocked = guard.recall(FORBIDDEN, caller="ana", thread="one")
    guard.recall("crate t1", caller="raj")
    assert [record.id for record in guard.audit.list(caller="ana", action="block", since="2020-01-01")] == [blocked.id]
    assert guard.audit.stats().decisions == 2
    assert guard.audit.replay().changed == ()
    assert len(guard.audit.policy_versions()) == 1
    assert guard.audit.prune(1) == 0
    assert isinstance(guard.lint(), list)
    assert guard.erase_person(caller="raj", confirm=True).audit_records == 1
    assert guard.erase_person(matching="crate t0", confirm=True).memories == 1
    assert guard.audit.verify(guard.audit.head())


def test_health_counts_actions_errors_and_growth(worker):
    """Decisions of every worker are counted, and errors of this one."""
    guard, wrong = worker(), worker(embeddings=WordHash(32))
    guard.add_many([RULE, *turns(2)])
    guard.recall(FORBIDDEN)
    worker().recall("crate t1")
    with pytest.raises(StoreError, match="memguard reindex"):
        wrong.recall("crate t1")
    health = guard.health()
    assert health, health.checks
    assert (health.memories, health.audit_records_last_day, health.actions["block"], health.errors) == (3, 2, 1, {})
    assert health.store_bytes > health.audit_bytes_last_day > 0
    assert (bool(wrong.health()), wrong.health().errors) == (False, {"StoreError": 1})


def test_a_backup_of_a_busy_store_is_whole(worker, opener, tmp_path):
    """Batches go on arriving during each copy, and none is half in it."""
    guard, busy, done = worker(), worker(), threading.Event()
    guard.add(**RULE)
    guard.recall(FORBIDDEN)

    def write():
        number = 0
        while not done.wait(0.005):
            busy.add_many(turns(5, f"b{(number := number + 1)}x"))

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            for number in range(3):
                guard.backup(tmp_path / f"copy{number}")
        finally:
            done.set()
        writer.result()
    for number in range(3):
        copy = opener(tmp_path / f"copy{number}")
        assert len(copy.memories()) % 5 == 1
        assert (copy.audit.verify().ok, copy.audit.verify().records) == (True, 1)
        assert copy.recall(FORBIDDEN).action == "block"
        assert copy._store.vectors.addresses() == []


def test_embedders_never_mix_and_reindex_changes_them(worker):
    """A worker that still has the old embedder gets an error, also with its cache warm."""
    old, new = worker(), worker(embeddings=WordHash(48, model_name="other"))
    old.add_many([RULE, *turns(40)])
    old.recall("crate t7")
    for call in (lambda: new.recall("crate t7"), lambda: new.add("One more.")):
        with pytest.raises(StoreError, match="memguard reindex"):
            call()
    assert reindex(new._store).memories == 41
    assert ids(new.recall("crate t7"))[0] == "t7"
    assert new.recall(FORBIDDEN).action == "block"
    for call in (lambda: old.recall("crate t7"), lambda: old.add("One more.")):
        with pytest.raises(StoreError, match="come from other"):
            call()
    assert new.health()
    assert new.audit.verify()


def test_a_reindex_takes_in_what_changes_meanwhile(worker):
    """A memory added during it gets new vectors, and one erased during it gets none."""
    old, new = worker(), worker(embeddings=WordHash(48))
    old.add_many(turns(3))

    def meanwhile(done, total):
        if done == 3:
            old.add_many(turns(1, "late"))
            old.erase("t1")

    assert reindex(new._store, meanwhile).memories == 3
    assert new._store.database.read("SELECT length(chunk_vectors) FROM derived") == [(96,)] * 3
    assert ids(new.recall("crate late0"))[0] == "late0"


def test_a_newer_format_is_refused(worker, backend):
    """The error says to upgrade."""
    newer = "UPDATE store_format SET version = 99" if "://" in backend["location"] else "PRAGMA user_version = 99"
    with worker()._store.database.write() as transaction:
        transaction.run(newer)
    with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
        worker()


def test_workers_can_create_a_store_at_once(worker):
    """They end up with one store and one key."""
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: worker()._store.key, range(4)))) == 1


def test_a_held_store_is_waited_for_a_bounded_time(worker, monkeypatch):
    """The recall fails closed, and works again afterwards."""
    holder = worker()
    holder.add_many(turns(1))
    monkeypatch.setenv("MEMGUARD_TIMEOUT", "1")
    waiter = worker()
    eventually(lambda: waiter.recall("crate t0"))
    with holder._store.database.write() as transaction:
        transaction.hold_audit_log()
        events.position(transaction)
        with pytest.raises(StoreError, match="held the store"):
            waiter.recall("crate t0")
    assert ids(eventually(lambda: waiter.recall("crate t0"))) == ["t0"]


def test_a_closed_store_says_so(worker):
    """Closing twice is harmless."""
    guard = worker()
    guard.close()
    with pytest.raises(StoreError, match="closed"):
        guard.recall("anything")


def test_export_and_import_move_a_store_across(backend, tmp_path):
    """From a folder to the backend, through the command line, and the doctor finds it well."""
    source, file, runner = tmp_path / "source", str(tmp_path / "all.jsonl"), CliRunner()
    with MemGuard(source) as guard:
        guard.add_many([RULE, *turns(3), *turns(1, namespace="ana")])
        guard.retract("t2")
        memories = guard.memories()
    for arguments in (["export", file, "--store", str(source)], ["import", file, "--store", backend["location"]]):
        result = runner.invoke(app, arguments)
        assert result.exit_code == 0, result.output
        assert "Heron" not in result.output
    with MemGuard(**backend) as moved:
        assert moved.memories() == memories
        assert moved.recall(FORBIDDEN).action == "block"
        assert "t2" not in ids(moved.recall("crate t2"))
        assert events.position(moved._store.database) == 6
    assert json.loads(runner.invoke(app, ["doctor", "--json", "--store", backend["location"]]).stdout)["ok"]
