"""Locations, remembered models, and the cache of namespaces."""

import shutil

import numpy as np
import pytest

from memguard import InputError, MemGuard, StoreError
from memguard.reading.embedding import SentenceTransformerEmbedder
from memguard.storage.postgres.server import Server
from tests.storage.support import ids, turns


@pytest.fixture(autouse=True)
def no_connections(monkeypatch):
    """No server stands behind the URLs here."""
    monkeypatch.setattr(Server, "connect", lambda _: pytest.fail("It tried to connect."))


def test_a_store_may_share_its_folder_with_ordinary_files(tmp_path, opener):
    """A policy file may come first; a folder full of other things is not made into a store."""
    (tmp_path / "policy.toml").write_text("silent_block = true")
    opener(tmp_path).add_many(turns(1))
    (tmp_path / "notes.txt").touch()
    assert len(opener(tmp_path).memories()) == 1
    (other := tmp_path / "other").mkdir()
    (other / "notes.txt").touch()
    with pytest.raises(StoreError, match="holds other files"):
        opener(other)


def test_a_folders_name_is_not_read_as_a_uri(tmp_path, opener):
    """Spaces and URI signs are ordinary characters."""
    opener(tmp_path / "a b?mode=ro#%41é").add_many(turns(1))
    assert (tmp_path / "a b?mode=ro#%41é" / "memguard.sqlite3").is_file()


@pytest.mark.parametrize(
    "location",
    [
        "mysql://u:Heron@127.0.0.1/x",
        "postgresql+psycopg://u:Heron@127.0.0.1/x",
        "postgresql:/u:Heron@127.0.0.1/x",
        "postgresql://u:a@Heron@127.0.0.1/x",
        "postgresql://u:a/Heron@127.0.0.1/x",
        "postgresql://u:Heron?a@127.0.0.1/x",
        "host=127.0.0.1 password=Heron",
    ],
)
def test_a_mistyped_url_is_refused_without_being_repeated(location, tmp_path, monkeypatch):
    """It becomes neither a folder nor a host's name."""
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="postgresql://") as caught:
        MemGuard(location)
    assert "Heron" not in f"{caught.value} {caught.value.__context__}"
    assert list(tmp_path.iterdir()) == []


def test_postgres_cannot_have_an_embedded_index():
    """It is refused before any connection is made."""
    with pytest.raises(InputError, match="server's URL"):
        MemGuard("postgresql://127.0.0.1/x", vectors="chroma")


@pytest.mark.parametrize(
    ("name", "value"), [("MEMGUARD_TIMEOUT", "soon"), ("MEMGUARD_CACHED_MB", "1GB"), ("MEMGUARD_CACHED_MEMORIES", "-1")]
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    """It is not silently replaced by the default."""
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name):
        MemGuard()


def test_a_named_embedder_is_remembered(tmp_path, monkeypatch):
    """Also a folder that was named relative to another working directory."""
    monkeypatch.setattr(SentenceTransformerEmbedder, "embed", lambda _, texts: np.ones((len(texts), 4), "f4") / 2)
    monkeypatch.setattr(SentenceTransformerEmbedder, "embed_query", lambda self, text: self.embed([text])[0])
    (tmp_path / "model").mkdir()
    monkeypatch.chdir(tmp_path)
    with MemGuard("store", embeddings="model") as guard:
        guard.add_many(turns(1))
    monkeypatch.chdir(tmp_path / "model")
    with MemGuard(tmp_path / "store") as guard:
        guard.add_many(turns(1, "u"))
        assert guard._store.embedder.name == str((tmp_path / "model").resolve())


def test_the_cache_is_bounded_by_memories(opener, monkeypatch):
    """The least recently used namespaces go, come back whole, and one that is over the limit still works."""
    monkeypatch.setenv("MEMGUARD_CACHED_MEMORIES", "30")
    guard = opener()
    guard.add_many([record for n in range(12) for record in turns(8, namespace=f"n{n}")] + turns(50))
    assert len(guard.memories()) == 146
    for name in (*(f"n{n}" for n in range(12)), "n0"):
        assert ids(guard.recall("crate t5", namespace=name))[0] == "t5"
        assert guard.health().cached_memories <= 30
    assert guard._store._loaded.names() == ["n10", "n11", "n0"]
    assert ids(guard.recall("crate t45"))[0] == "t45"
    assert guard._store.cached() == (1, 50)
    for n in range(40):
        guard.recall("anything", namespace=f"empty{n}")
    assert guard._store.cached() == (15, 0)


def test_a_ledger_that_went_back_in_time_is_read_afresh(tmp_path, opener):
    """After a restore under a running worker, nothing is served from the cache."""
    guard = opener(tmp_path / "store")
    guard.add_many(turns(1))
    guard.backup(tmp_path / "copy")
    guard.add_many(turns(2, "u"))
    assert len(guard.memories()) == 3
    guard._store.database._disconnect()
    shutil.copytree(tmp_path / "copy", tmp_path / "store", dirs_exist_ok=True)
    assert ids(guard.recall("crate on a shelf")) == ["t0"]
