"""PostgreSQL behind a pooler, through a failover, and under a role that does not own the tables."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from typer.testing import CliRunner

from memguard import MemGuard, StoreError
from memguard.cli.app import app
from memguard.storage import schema
from memguard.storage.postgres import vacuum
from tests.storage.servers import PASSWORD, PgBouncer, Postgres, running
from tests.storage.support import FORBIDDEN, RULE, eventually, ids, turns

pytestmark = pytest.mark.servers

GRANTS = re.search(r"```sql\n(GRANT .*?)```", (Path(__file__).parents[2] / "docs/operations.md").read_text(), re.S)[1]
END_SESSIONS = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'memguard'"


def _set(postgres, url, setting):
    postgres.run(f"ALTER DATABASE {url.rpartition('/')[2]} SET {setting}")


def _erasure_check(guard):
    return next((check.status, check.detail) for check in guard.health().checks if check.name == "erasure")


def test_workers_share_one_pooled_connection_and_leave_nothing_on_it(postgres, opener, tmp_path):
    """None keeps it between calls, and the application's next query finds the session as it was."""
    state = """SELECT name, setting FROM pg_settings WHERE source = 'session' AND name != 'application_name'
               UNION ALL SELECT name, statement FROM pg_prepared_statements
               UNION ALL SELECT locktype, mode FROM pg_locks WHERE locktype = 'advisory'
               UNION ALL SELECT name, statement FROM pg_cursors WHERE name != ''"""
    with running(PgBouncer(postgres, default_pool_size=1, query_wait_timeout=20)) as pooler:
        url = pooler.before(postgres.new_database())

        def work(name):
            guard = opener(url)
            guard.add_many(turns(10, name, namespace=name))
            return [ids(guard.recall(f"crate {name}{n}", namespace=name))[0] for n in range(10)]

        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(work, "abc")) == [[f"{name}{n}" for n in range(10)] for name in "abc"]
        guard = opener(url)
        assert guard.erase("a1", namespace="a").files_cleaned
        guard.backup(tmp_path / "copy")
        assert (guard.audit.verify().ok, guard.audit.verify().records) == (True, 30)
        assert postgres.run(state, url) == []
        with pooler.down():
            pass
        assert ids(guard.recall("crate b2", namespace="b"))[0] == "b2"
        with pytest.raises(StoreError, match="login was refused"):
            opener(url.replace(PASSWORD, "wrong"))


def test_statements_are_prepared_on_a_direct_connection_even_after_one_fails(postgres, opener):
    """The failure also skips the preparing of those that follow it."""
    database, insert = opener(postgres.new_database())._store.database, "INSERT INTO policies VALUES (?, 'kept')"
    with pytest.raises(StoreError, match="DivisionByZero"), database.write() as transaction:
        transaction.run("SELECT 1 / 0")
        transaction.run(insert, ["first"])
    with database.write() as transaction:
        transaction.run(insert, ["second"])
        assert transaction.read("SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE 'INS%kept%'") == [
            (1,)
        ]
    assert database.read("SELECT version FROM policies WHERE body = 'kept'") == [("second",)]


def test_a_server_that_was_read_only_at_a_reconnect_is_used_again(postgres, opener):
    """By the very next call, although a read had connected in the meantime."""
    guard = opener(url := postgres.new_database())
    guard.add(**RULE)
    _set(postgres, url, "default_transaction_read_only = on")
    postgres.run(END_SESSIONS)
    for call in (lambda: guard.recall(FORBIDDEN), lambda: guard.add_many(turns(1))):
        with pytest.raises(StoreError, match="read-only"):
            call()
    assert len(guard.memories()) == 1
    _set(postgres, url, "default_transaction_read_only = off")
    assert guard.recall(FORBIDDEN).action == "block"
    guard.add_many(turns(1))
    assert guard.audit.verify().records == 1


def test_a_failover_to_a_standby_that_missed_the_last_write(opener):
    """The URL lists the standby first. A new rule takes the lost write's position, and must not be passed over."""
    with running(Postgres()) as primary:
        opener(primary.url()).add_many(turns(1))
        with running(Postgres(standby_of=primary)) as standby:
            url = standby.url().replace(f":{standby.port}/", f":{standby.port},127.0.0.1:{primary.port}/")
            guard = opener(url)
            guard.recall("crate t0")
            with standby.down():
                guard.add_many(turns(1, "lost"))
                assert ids(guard.recall("crate lost0"))[0] == "lost0"
                primary.stop()
            with pytest.raises(StoreError, match="connection failed"):
                guard.recall(FORBIDDEN)
            standby.run("SELECT pg_promote()")
            opener(url).add(**RULE)
            assert eventually(lambda: guard.recall(FORBIDDEN)).action == "block"
            assert [memory.id for memory in guard.memories()] == ["t0", "rule"]
            assert guard.audit.verify()


@pytest.fixture
def roles(postgres):
    """The URLs of one new store, as its owner and as a worker. Neither is a superuser."""
    if not postgres.run("SELECT 1 FROM pg_roles WHERE rolname = 'worker'"):
        for name in ("keeper", "worker"):
            postgres.run(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    url = postgres.new_database()
    postgres.run(f"GRANT CREATE ON DATABASE {url.rpartition('/')[2]} TO keeper")
    return [url.replace("//tester:", f"//{name}:") for name in ("keeper", "worker")]


def test_the_documented_grants_are_enough(postgres, roles, opener, tmp_path):
    owner, worker = roles
    with pytest.raises(StoreError, match="may not create or upgrade"):
        opener(worker)
    opener(owner)
    with pytest.raises(StoreError, match=r"grants in docs/operations\.md"):
        opener(worker)
    postgres.run(GRANTS, owner)
    with MemGuard(tmp_path / "source") as source:
        source.add_many([RULE, *turns(3)])
    for words in (
        ["export", tmp_path / "all.jsonl", "--store", tmp_path / "source"],
        ["import", tmp_path / "all.jsonl", "--store", worker],
        ["reindex", "--store", worker],
        ["backup", tmp_path / "copy", "--store", worker],
    ):
        result = CliRunner().invoke(app, list(map(str, words)))
        assert result.exit_code == 0, result.output
    guard = opener(worker, embeddings=None)
    guard.undo(guard.set_policy("personal", by="olga"), by="olga")
    guard.overrule(guard.recall(FORBIDDEN).id, by="olga", reason="A drill.")
    guard.retract("t1")
    assert guard.erase_namespace("default").audit_records == 1
    assert guard.health(thorough=True)


def test_a_worker_cannot_upgrade_and_gets_the_new_tables_from_the_owner(postgres, roles, opener, monkeypatch):
    owner, worker = roles
    opener(owner)
    postgres.run(GRANTS, owner)
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, ("CREATE TABLE later (seq INTEGER)",)))
    with pytest.raises(StoreError, match="may not create or upgrade"):
        opener(worker)
    opener(owner)
    assert opener(worker)._store.database.read("DELETE FROM later RETURNING seq") == []


def test_a_role_that_may_not_vacuum_says_so_until_the_owner_has(postgres, roles, opener):
    owner = opener(roles[0])
    owner.add_many(turns(2))
    postgres.run(GRANTS, roles[0])
    worker = opener(roles[1])
    receipt = worker.erase("t0")
    assert (receipt.memories, receipt.files_cleaned) == (1, False)
    assert "does not own the tables" in receipt.not_reached[0]
    assert _erasure_check(worker) == ("warning", f"An erasure did not reach {receipt.not_reached[0]}.")
    assert [_erasure_check(guard)[0] for guard in (owner, worker)] == ["ok", "ok"]
    assert owner.erase("t1").files_cleaned


def _dead_rows(postgres, url):
    """In the table of memories, and in its index of their ids."""
    postgres.run("CREATE EXTENSION IF NOT EXISTS pageinspect", url)
    query = """SELECT (SELECT count(*) FROM heap_page_items(get_raw_page('memguard.event_bodies', 0))
                       WHERE position('crate t0 ' IN t_data) > 0),
                      (SELECT count(*) FROM bt_page_items('memguard.event_bodies_by_memory', 1)
                       WHERE data LIKE '%74 30 00%')"""
    return postgres.run(query, url)[0]


def test_a_slow_vacuum_is_waited_for(postgres, opener, monkeypatch):
    url = postgres.new_database()
    opener(url).add_many(turns(3))
    for setting in ("vacuum_cost_limit = 1", "vacuum_cost_delay = 70"):
        _set(postgres, url, setting)
    monkeypatch.setenv("MEMGUARD_TIMEOUT", "0.2")
    guard, asked = eventually(lambda: opener(url)), []
    read = guard._store.database.read
    monkeypatch.setattr(guard._store.database, "read", lambda sql, *rest: asked.append(sql) or read(sql, *rest))
    assert _dead_rows(postgres, url) == (1, 1)
    assert guard.erase("t0").files_cleaned
    assert vacuum._AT_WORK in asked, "The vacuum was too quick to show anything."
    assert _dead_rows(postgres, url) == (0, 0)


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        ("LOCK memguard.event_bodies IN SHARE UPDATE EXCLUSIVE MODE", "held up"),
        ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1", "older transaction"),
    ],
)
def test_a_vacuum_that_cannot_do_its_work_is_on_the_receipt(postgres, opener, monkeypatch, obstacle, words):
    """The erasure holds, and the next check of health finishes it."""
    url = postgres.new_database()
    opener(url).add_many(turns(3))
    monkeypatch.setenv("MEMGUARD_TIMEOUT", "1")
    guard = eventually(lambda: opener(url))
    with psycopg.connect(url) as other:
        other.execute(obstacle)
        receipt = guard.erase("t0")
        assert (receipt.memories, receipt.files_cleaned, words in receipt.not_reached[0]) == (1, False, True)
        assert (len(guard.memories()), _dead_rows(postgres, url)) == (2, (1, 1))
    assert (_erasure_check(guard)[0], _dead_rows(postgres, url)) == ("ok", (0, 0))
