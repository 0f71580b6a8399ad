"""memguard doctor, backup and reindex."""

import json
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from memguard import InputError, MemGuard
from memguard.admin.reindex import reindex
from memguard.cli.app import app
from memguard.storage import settings
from tests.storage.support import FORBIDDEN, RULE, WordHash, ids, turns


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture
def store(tmp_path):
    with MemGuard(tmp_path / "store") as guard:
        guard.add_many([RULE, *turns(2)])
        guard.recall(FORBIDDEN)
    return tmp_path / "store"


def change(store, sql):
    with closing(sqlite3.connect(store / "memguard.sqlite3")) as connection, connection:
        connection.execute(sql)


def faults(store):
    result = run("doctor", "--store", store, "--json")
    found = {check["name"]: check["detail"] for check in json.loads(result.stdout)["checks"] if check["status"] != "ok"}
    found.pop("sqlite", None)  # It depends on this machine's Python.
    return result.exit_code, found


def test_the_doctor_on_a_sound_store(store):
    """It prints counts and no memory text."""
    result = run("doctor", "--store", store)
    assert (result.exit_code, "block 1" in result.output, "crate" in result.output) == (0, True, False)


@pytest.mark.parametrize(
    ("version", "status"),
    [
        *((version, "warning") for version in [(3, 40, 1), (3, 44, 5), (3, 45, 9), (3, 50, 6), (3, 51, 0), (3, 51, 2)]),
        *((version, "ok") for version in [(3, 44, 6), (3, 50, 7), (3, 51, 3), (3, 53, 0)]),
    ],
)
def test_the_doctor_names_a_sqlite_that_has_the_race_in_its_log(opener, tmp_path, monkeypatch, version, status):
    """A store in memory has no log."""
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    health = opener(tmp_path).health(thorough=True)
    assert (health.ok, [check.status for check in health.checks if check.name == "sqlite"]) == (True, [status])
    assert "sqlite" not in [check.name for check in opener().health(thorough=True).checks]


def test_the_doctor_sends_lost_vectors_to_reindex_which_mends_them(store):
    """The advice works."""
    change(store, "DELETE FROM derived WHERE seq = 2")
    code, found = faults(store)
    assert (code, "memguard reindex" in found["vectors"]) == (1, True)
    assert run("reindex", "--store", store).exit_code == 0
    assert faults(store) == (0, {})


def test_the_doctor_names_a_broken_chain(store):
    """A changed record is found."""
    change(store, "UPDATE audit SET action = 'answer'")
    code, found = faults(store)
    assert (code, list(found)) == (1, ["chains"])


def test_the_doctor_reports_a_store_that_cannot_be_opened(store, tmp_path):
    """As a failed check, and it creates nothing."""
    (store / "memguard.sqlite3").write_bytes(b"junk" * 2000)
    assert "restore a backup" in faults(store)[1]["ledger"]
    assert faults(tmp_path / "absent")[0] == 1
    assert not (tmp_path / "absent").exists()


def test_a_model_that_changed_under_its_name_is_found(opener, tmp_path):
    """The name and the width are the same, but the vectors are not."""
    opener(tmp_path).add_many(turns(1))
    health = opener(tmp_path, embeddings=WordHash(seed=1)).health()
    assert [check.name for check in health.checks if check.status == "failed"] == ["embedder"]


def test_health_counts_only_the_last_day(opener):
    """Older records are in the total alone."""
    guard = opener()
    for _ in range(5):
        guard.recall("anything")
    with guard._store.database.write() as transaction:
        transaction.run("UPDATE audit SET at = '2020-01-01T00:00:00.000000+00:00' WHERE seq <= 3")
    health = guard.health()
    assert (health.audit_records, health.audit_records_last_day, health.actions["answer"]) == (5, 2, 2)


def test_reindex_does_not_swap_a_python_embedder_unasked(opener, tmp_path):
    """Once a model is named, the store opens without naming it."""
    opener(tmp_path).add_many(turns(2))
    assert (faults(tmp_path)[0], list(faults(tmp_path)[1])) == (0, ["embedder"])
    refused = run("reindex", "--store", tmp_path)
    assert (refused.exit_code, "--embeddings" in refused.output) == (2, True)
    done = run("reindex", "--store", tmp_path, "--embeddings", "Xenova/all-MiniLM-L6-v2", "--json")
    assert json.loads(done.stdout)["memories"] == 2
    assert ids(opener(tmp_path, embeddings=None).recall("Where is crate t1?"))[0] == "t1"


def test_an_interrupted_reindex_changes_nothing(opener, tmp_path):
    """The old embedder still works."""
    old = opener(tmp_path)
    old.add_many(turns(3))
    before = settings.read(old._store.database)

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reindex(opener(tmp_path, embeddings=WordHash(32))._store, interrupt)
    assert settings.read(old._store.database) == before
    assert old.health()


def test_a_backup_is_private_and_overwrites_nothing(store, tmp_path):
    """Not an earlier backup, and not the store itself."""
    assert run("backup", tmp_path / "copy", "--store", store).exit_code == 0
    assert [(path.name, path.stat().st_mode & 0o777) for path in (tmp_path / "copy").iterdir()] == [
        ("memguard.sqlite3", 0o600)
    ]
    for taken in (tmp_path / "copy", store, store / "memguard.sqlite3"):
        result = run("backup", taken, "--store", store)
        assert (result.exit_code, "overwrites nothing" in result.output) == (2, True)
    refused = run("backup", "postgresql://u:Heron@127.0.0.1/x", "--store", store)
    assert (refused.exit_code, "Heron" in refused.output) == (2, False)


def test_a_store_in_memory_can_be_backed_up(opener, tmp_path):
    """That is how it is kept after all."""
    guard = opener()
    guard.add_many(turns(2))
    guard.backup(tmp_path)
    assert opener(tmp_path).memories() == guard.memories()
    with pytest.raises(InputError):
        guard.backup(None)
