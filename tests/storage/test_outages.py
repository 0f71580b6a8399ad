"""PostgreSQL and Chroma servers that go away, hang or lose their data, and URLs with passwords."""

import logging
import shutil
import subprocess
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from memguard import MemGuard, MemGuardError, StoreError
from memguard.admin.reindex import reindex
from memguard.cli.app import app
from memguard.storage.postgres.server import Server
from tests.storage.servers import PASSWORD, Chroma, free_port
from tests.storage.support import FORBIDDEN, RULE, eventually, files_holding, ids, stored_vector, turns

pytestmark = pytest.mark.servers


@pytest.fixture
def guard(postgres, chroma, opener, monkeypatch):
    url = postgres.new_database()
    patient = opener(url, vectors=chroma.url)
    patient.add_many([RULE, *turns(20)])
    patient.recall("crate t3")
    monkeypatch.setenv("MEMGUARD_TIMEOUT", "2")
    return eventually(lambda: opener(url, vectors=chroma.url))


@pytest.mark.parametrize("name", ["postgres", "chroma"])
@pytest.mark.parametrize(("fault", "words"), [("down", "connection failed"), ("frozen", "within 2 seconds")])
def test_an_outage_is_an_error_and_then_passes(guard, request, name, fault, words):
    """No decision is given meanwhile, health says why, and the same guard works afterwards."""
    eventually(lambda: guard.recall("crate t3"))
    with getattr(request.getfixturevalue(name), fault)():
        with pytest.raises(StoreError, match=f"(?i){name}.*{words}") as caught:
            guard.recall("crate t3")
        health = guard.health()
    assert "shelf" not in str(caught.value)
    assert [words in check.detail for check in health.checks if check.status == "failed"] == [True]
    assert ids(eventually(lambda: guard.recall("crate t3")))[0] == "t3"
    assert eventually(lambda: guard.recall(FORBIDDEN)).action == "block"
    assert eventually(guard.audit.verify)


@pytest.mark.parametrize("name", ["postgres", "chroma"])
def test_a_restart_between_calls_goes_unnoticed(postgres, chroma, opener, request, name):
    """The dead connection is replaced within the call."""
    guard = opener(postgres.new_database(), vectors=chroma.url)
    guard.add_many(turns(5))
    guard.recall("crate t3")
    with request.getfixturevalue(name).down():
        pass
    assert ids(guard.recall("crate t3"))[0] == "t3"


def test_threads_do_not_each_wait_out_a_hanging_server(guard, postgres, monkeypatch):
    """Those queued behind the first failure share it, and do not each try to connect."""
    attempts, connect = [], Server.connect
    monkeypatch.setattr(Server, "connect", lambda self: attempts.append(1) or connect(self))
    with postgres.frozen(), ThreadPoolExecutor(16) as pool:
        errors = [future.exception() for future in [pool.submit(guard.recall, "crate t3") for _ in range(16)]]
    assert all(isinstance(error, StoreError) for error in errors)
    assert len(attempts) < 4


def test_a_crash_of_postgres_during_writes_loses_nothing_acknowledged(guard, postgres):
    """Batches are whole, and the chains verify."""
    acknowledged, under_way = [], threading.Event()

    def write():
        for number in range(100_000):
            acknowledged.extend(memory.id for memory in guard.add_many(turns(5, f"b{number}x")))
            under_way.set()

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        under_way.wait(60)
        with postgres.down():
            assert isinstance(writer.exception(), StoreError)
    stored = {memory.id for memory in eventually(guard.memories) if memory.id.startswith("b")}
    assert acknowledged
    assert stored >= set(acknowledged)
    assert len(stored) % 5 == 0
    assert guard.audit.verify()


def test_postgres_hanging_in_the_middle_of_a_batch(guard, postgres):
    """The wait ends, and none of the batch is kept."""
    database = guard._store.database
    with pytest.raises(StoreError, match="within 2 seconds"), database.write() as transaction, postgres.frozen():
        transaction.run_many("INSERT INTO policies VALUES (?, '')", [(f"half{n}",) for n in range(2_000)])
    assert eventually(lambda: database.read("SELECT count(*) FROM policies WHERE body = ''")) == [(0,)]
    assert eventually(lambda: guard.recall(FORBIDDEN)).action == "block"


def test_wrong_vectors_on_a_server_are_replaced(postgres, chroma, opener):
    """The collection is dropped and filled again, and another worker that had it open goes on."""
    url = postgres.new_database()
    one, other = opener(url, vectors=chroma.url), opener(url, vectors=chroma.url)
    one.add_many(turns(20))
    other.recall("crate t3")
    mirror = one._store.vectors.mirror
    [before] = mirror.client.collections(mirror._prefix)
    before.update(["9.0"], one._store.embedder.embed(["crate t3"]))
    assert [ids(guard.recall("crate t3"))[0] for guard in (one, other)] == ["t3", "t3"]
    [after] = mirror.client.collections(mirror._prefix)
    assert (after.id != before.id, after.count()) == (True, 20)


def test_a_transaction_does_not_go_on_over_a_new_connection(postgres, opener):
    """Even if its caller swallows the error."""
    database = opener(postgres.new_database())._store.database
    with pytest.raises(StoreError), database.write() as transaction:
        with pytest.raises(StoreError):
            transaction.read("SELECT pg_terminate_backend(pg_backend_pid())")
        database._server.outage._until = 0
        transaction.run("INSERT INTO policies VALUES ('half', '')")
    assert eventually(lambda: database.read("SELECT count(*) FROM policies")) == [(0,)]


def test_a_chroma_server_that_lost_its_data_is_filled_again(guard, chroma):
    """From the ledger, by the next recall."""
    eventually(lambda: guard.recall("crate t3"))
    with chroma.down():
        shutil.rmtree(chroma.data)
    assert ids(eventually(lambda: guard.recall("crate t3")))[0] == "t3"
    assert guard._store.vectors.mirror.count() == 21


def test_an_erasure_while_chroma_is_down_is_finished_later(guard, chroma):
    """The caller is told, and the next check of health finishes it and says so."""
    with chroma.down(), pytest.raises(StoreError, match="Chroma still holds the vectors"):
        guard.erase("t3")
    assert eventually(guard._store.vectors.mirror.count) == 21
    assert [check.name for check in guard.health().checks if check.status == "warning"] == ["erasure"]
    assert guard._store.vectors.mirror.count() == 20
    assert "t3" not in ids(eventually(lambda: guard.recall("crate t3")))
    assert guard.health().ok


def test_erased_vectors_leave_a_servers_files(opener, tmp_path):
    """Its index files at once, by a process that was never told of the server; its SQLite file after a vacuum."""
    server = Chroma()
    try:
        server.start()
        guard = opener(tmp_path / "store", vectors=server.url)
        guard.add_many([*turns(300), *turns(300, "u", namespace="ana")])
        guard.recall("crate t3", namespace=["default", "ana"])
        kept, *erased = (stored_vector(guard, name) for name in ("t4", "t3", "u3"))
        assert all("data_level0.bin" in files_holding(server.data, vector) for vector in erased)
        assert files_holding(server.data, b"shelf") == []
        plain = opener(tmp_path / "store")
        plain.erase("t3")
        plain.erase_namespace("ana")
        assert all(set(files_holding(server.data, vector)) <= {"chroma.sqlite3"} for vector in erased)
        server.stop()
        subprocess.run([server.program, "vacuum", "--path", server.data, "--force"], check=True, capture_output=True)
        assert [files_holding(server.data, vector) for vector in erased] == [[], []]
        assert files_holding(server.data, kept)
    finally:
        server.remove()


def test_a_retired_chroma_server_can_be_given_up(guard, chroma, postgres, opener):
    """Erasure then stops trying to reach it."""
    url = postgres.url(guard._store.database._server._options["dbname"])
    with chroma.down():
        with pytest.raises(StoreError, match="connection failed"):
            reindex(opener(url)._store)
        assert reindex(opener(url, vectors="exact")._store).abandoned == (chroma.url,)
        assert opener(url).erase("t3").memories == 1


def test_passwords_reach_no_log_or_error(postgres, chroma, caplog, opener):
    """Whether the URL is right, refused, unreachable or mistyped."""
    caplog.set_level(logging.DEBUG)
    logging.getLogger("psycopg").setLevel(logging.DEBUG)
    closed, said = free_port(), []
    cases = {
        postgres.url(password="Heron-wrong"): "login was refused",
        postgres.url("absent"): "does not exist",
        postgres.url() + "?Heron=1": "not valid",
        postgres.url() + "?sslmode=maybe": "not valid",
        postgres.url(password="a%zzHeron"): "percent-encode",
        f"postgresql://tester:{PASSWORD}@127.0.0.1:{closed}/x": "connection failed",
        f"postgresql://tester@127.0.0.1:{closed}/x?password={PASSWORD}": "connection failed",
    }
    for url, words in cases.items():
        with pytest.raises(MemGuardError, match=words) as caught:
            MemGuard(url)
        said += [
            *traceback.format_exception(caught.value)[-1:],
            CliRunner().invoke(app, ["doctor", "--store", url]).output,
        ]
    with pytest.raises(StoreError, match="connection failed") as caught:
        opener(vectors=f"http://tester:{PASSWORD}@127.0.0.1:{closed}")
    guard = opener(postgres.new_database(), vectors=chroma.url.replace("//", f"//tester:{PASSWORD}@"))
    guard.add_many(turns(1))
    guard.recall("crate t0")
    said += [str(caught.value), guard.health().model_dump_json(), str(guard._store.database.read("TABLE settings"))]
    logging.getLogger("psycopg").setLevel(logging.WARNING)
    assert "Heron" not in "".join(said) + caplog.text


def test_the_applications_own_tables_are_left_alone(postgres, opener):
    """The store has a schema to itself, and commits durably whatever the database's defaults are."""
    url = postgres.new_database()
    postgres.run("CREATE TABLE events (mine int)", url)
    for setting in ("synchronous_commit = off", "default_transaction_isolation = serializable"):
        postgres.run(f"ALTER DATABASE {url.rpartition('/')[2]} SET {setting}")
    guard = opener(url)
    guard.add_many(turns(1))
    assert postgres.run("SELECT count(*) FROM public.events", url) == [(0,)]
    with guard._store.database.write() as transaction:
        assert transaction.read("SHOW synchronous_commit") == [("on",)]
        assert transaction.read("SHOW transaction_isolation") == [("read committed",)]


def test_an_unfit_database_is_refused(postgres, opener):
    """A read-only replica, or an encoding that cannot hold every script."""
    with pytest.raises(StoreError, match="UTF-8"):
        opener(postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0"))
    url = postgres.new_database()
    opener(url).add_many(turns(1))
    postgres.run(f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_read_only = on")
    with pytest.raises(StoreError, match="read-only"):
        opener(url).recall("crate t0")
