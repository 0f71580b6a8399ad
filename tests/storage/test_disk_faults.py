"""A full disk, a read-only folder and damaged files."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from memguard import MemGuard, StoreError
from memguard.admin import health
from tests.storage.support import FORBIDDEN, RULE, Child, WordHash, ids, turns


def test_writes_that_the_system_refuses(tmp_path):
    """With no room for a byte, nothing is stored or recalled; with room again, the same guard goes on."""

    def work():
        guard = MemGuard(tmp_path / "store", embeddings=WordHash())
        guard.add_many(turns(3))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
        for call in (
            lambda: guard.add_many(turns(50, "u")),
            lambda: guard.recall("crate t1"),
            lambda: guard.erase("t1"),
        ):
            with pytest.raises(StoreError, match="disk is full"):
                call()
        with pytest.raises(StoreError, match="disk is full"):
            guard.backup(tmp_path / "copy")
        assert not guard.health()
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        assert ids(guard.recall("crate t1"))[0] == "t1"
        assert (len(guard.memories()), guard.audit.verify().ok, guard.health().ok) == (3, True, True)

    Child(work).result()
    assert list((tmp_path / "copy").iterdir()) == []


def test_a_disk_that_fills_in_the_middle_of_a_batch(opener, tmp_path):
    """None of the batch is kept."""
    guard = opener(tmp_path)
    database = guard._store.database
    database.read(f"PRAGMA max_page_count = {database.read('PRAGMA page_count')[0][0] + 5}")
    with pytest.raises(StoreError, match="free some space"):
        guard.add_many(turns(300))
    database.read("PRAGMA max_page_count = 100000")
    assert guard.memories() == []
    assert len(guard.add_many(turns(300))) == 300


@pytest.mark.parametrize("held_open", [False, True])
def test_a_read_only_folder(opener, held_open):
    """A recall cannot be recorded, so it is refused."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        guard = opener(folder)
        guard.add_many(turns(1))
        guard.recall("crate t0")

        def work():
            for path in (*folder.iterdir(), folder):
                path.chmod(0o555)
            if os.geteuid() == 0:  # Permissions do not bind root.
                os.seteuid(65534)
            with pytest.raises(StoreError, match="writable"):
                (guard if held_open else MemGuard(folder, embeddings=WordHash())).recall("crate t0")
            with pytest.raises(StoreError, match="writable"):
                MemGuard(folder / "new")
            os.seteuid(os.getuid())
            for path in (*folder.iterdir(), folder):
                path.chmod(0o700)
            return ids(guard.recall("crate t0"))

        assert Child(work).result() == ["t0"]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    with MemGuard(folder, embeddings=WordHash()) as guard:
        guard.add_many([RULE, *turns(20)])
        guard.recall(FORBIDDEN)
    return folder


@pytest.fixture
def file(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "store") / "memguard.sqlite3"


@pytest.mark.parametrize("damage", [lambda data: b"not a database" * 500, lambda data: data[: len(data) // 2]])
def test_a_ruined_file_is_refused_and_left_alone(file, opener, damage):
    """The error says to restore a backup."""
    file.write_bytes(ruined := damage(file.read_bytes()))
    with pytest.raises(StoreError, match="restore a backup"):
        opener(file.parent).recall(FORBIDDEN)
    assert file.read_bytes() == ruined


def test_no_damaged_page_loosens_the_gate_or_escapes_the_doctor(file, tmp_path):
    """Each page in turn is overwritten: the rule still blocks, or the call is an error."""
    data, chance = file.read_bytes(), random.Random(3)
    for start in range(0, len(data), 4096):
        (folder := tmp_path / str(start)).mkdir()
        (folder / file.name).write_bytes(data[:start] + chance.randbytes(4096) + data[start + 4096 :])
        try:
            with MemGuard(folder, embeddings=WordHash()) as guard:
                assert not health.check(guard._store, {}, thorough=True)
                assert guard.recall(FORBIDDEN).action == "block"
        except StoreError as error:
            assert "shelf" not in str(error)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE event_bodies SET body = substr(body, 1, 30) WHERE seq = 2",
        "UPDATE event_bodies SET body = body || CAST(x'ff' AS TEXT) WHERE seq = 2",
        "UPDATE event_bodies SET body = replace(body, 'block', 'answer') WHERE seq = 1",
        "UPDATE derived SET chunk_vectors = x'00' WHERE seq = 2",
        "UPDATE derived SET chunks = '7' WHERE seq = 2",
        "UPDATE derived SET reading = '{' WHERE seq = 1",
        "DELETE FROM derived WHERE seq = 1",
    ],
)
def test_a_damaged_record_is_an_error_that_quotes_nothing(file, opener, change):
    """It is never passed over, since it may be a rule."""
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(change)
    with pytest.raises(StoreError, match=r"(?i)restore a backup|memguard reindex") as caught:
        opener(file.parent).recall(FORBIDDEN)
    assert "crate" not in str(caught.value)
