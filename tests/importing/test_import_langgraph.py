"""Copying a LangGraph store, through its interface and from its SQLite file."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore
from typer.testing import CliRunner

from langchain_memguard import GuardedStore, _copying, copy_store
from memguard import InputError, MemGuard
from memguard.cli.app import app
from memguard.importing import FileError, ReadOptions, import_contents, read_file

ANA, ANABEL = ("memories", "ana"), ("memories", "anabel")
DIET = {"content": "Ana is vegan.", "tags": ["food"], "weight": 2}
SECRET = "Otter-Kiln-52"


def fill(store):
    store.put(ANA, "diet", DIET)
    store.put(ANA, "vpn", {"content": f"The VPN password is {SECRET}."})
    store.put(ANABEL, "diet", {"content": "Never order fish."})
    return store


@pytest.fixture
def guard():
    with MemGuard() as guard:
        yield guard


@pytest.fixture
def file(tmp_path):
    with SqliteStore.from_conn_string(str(tmp_path / "store.db")) as store:
        fill(store)
    return change(tmp_path / "store.db", "created_at = '2024-03-01 09:00:00', updated_at = '2024-05-01 09:00:00'")


def change(file, setting):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(f"UPDATE store SET {setting}")
    return file


@pytest.mark.parametrize("way", ["interface", "file"])
def test_items_keep_their_place_and_dates_and_are_gated(guard, file, way):
    def copy():
        with SqliteStore.from_conn_string(str(file)) as source:
            return copy_store(source, guard) if way == "interface" else import_contents(guard, [read_file(file)])

    summary, store = copy(), GuardedStore(guard)
    assert (summary.added, summary.below_owner, summary.rules) == (3, 3, ())
    item = store.get(ANA, "diet")
    assert item.value == DIET
    assert (item.created_at, item.updated_at) == tuple(datetime(2024, month, 1, 9, tzinfo=UTC) for month in (3, 5))
    assert [found.key for found in store.search(ANA)] == ["diet", "vpn"]
    assert SECRET not in repr([store.get(ANA, "vpn").dict(), summary])
    assert (copy().added, copy().already_stored) == (0, 3)


def test_a_second_copy_brings_changes_and_undoes_nothing(guard):
    source, store = fill(InMemoryStore()), GuardedStore(guard)
    source.put(ANA, "town", {"content": "Ana lives in Porto.", "since": datetime(2020, 1, 1), "at": (41, -8)})
    copy_store(source, guard)
    assert copy_store(source, guard).added == 0
    source.put(ANA, "town", {"content": "Ana lives in Lisbon."})
    store.put(ANA, "diet", {"content": "Ana eats eggs."})
    store.delete(ANABEL, "diet")
    guard.erase(store.get(ANA, "vpn").memguard["memory"], namespace="store.memories.ana")
    summary = copy_store(source, guard)
    assert (summary.added, sum(summary.skipped.values())) == (1, 3)
    assert [item.value["content"] for item in store.search(())] == ["Ana eats eggs.", "Ana lives in Lisbon."]


def test_a_prefix_and_a_dry_run(guard):
    source = fill(InMemoryStore())
    assert copy_store(source, guard, dry_run=True).added == 3
    assert GuardedStore(guard).list_namespaces() == []
    assert copy_store(source, guard, prefix=ANA).namespaces == {"store.memories.ana": 2}


@pytest.mark.parametrize("cap", [2, 100])
def test_more_items_than_a_page(guard, monkeypatch, cap):
    """Also where the source gives smaller pages than it is asked for."""

    class Capped(InMemoryStore):
        def search(self, prefix, *, limit, **options):
            return super().search(prefix, limit=min(limit, cap), **options)

    monkeypatch.setattr(_copying, "_FIRST_PAGE", 3)
    source = Capped()
    for number in range(13):
        source.put(ANA, str(number), {"number": number})
    assert copy_store(source, guard).added == 13


def test_one_bad_item_stops_the_whole_copy(guard):
    source = fill(InMemoryStore())
    source.put(ANABEL, "log", {"content": f"{SECRET} " * 10_000})
    with pytest.raises(InputError, match=r"'log' of .*anabel") as caught:
        copy_store(source, guard)
    assert SECRET not in str(caught.value)
    assert GuardedStore(guard).list_namespaces() == []


def test_masked_items_are_never_a_source(guard):
    with pytest.raises(InputError, match="export"):
        copy_store(GuardedStore(guard), guard)


def test_the_command_keeps_expiry(file, tmp_path):
    change(file, "expires_at = '2024-06-01 09:00:00+00:00', ttl_minutes = 5 WHERE key = 'vpn'")
    change(file, "expires_at = '2999-01-01 09:00:00', ttl_minutes = 5 WHERE key = 'diet'")
    before = file.read_bytes()
    result = CliRunner().invoke(app, ["import", str(file), "--store", str(tmp_path / "memory")])
    assert "Skipped (expired item): 1" in result.stdout
    assert file.read_bytes() == before
    with MemGuard(tmp_path / "memory") as guard:
        assert GuardedStore(guard).get(ANA, "diet").value == DIET
        assert [memory.expires_at.year for memory in guard.memories("store.memories.ana")] == [2999]


@pytest.mark.parametrize("damage", [f"value = '{SECRET}'", f"value = '\"{SECRET}\"'", f"created_at = '{SECRET}'"])
def test_a_damaged_row(guard, file, damage):
    change(file, f"{damage} WHERE key = 'vpn'")
    with pytest.raises(FileError, match="row 2") as caught:
        import_contents(guard, [read_file(file)])
    assert SECRET not in str(caught.value)
    assert GuardedStore(guard).list_namespaces() == []


def test_refusals(file):
    with pytest.raises(FileError, match="keep their namespaces"):
        read_file(file, ReadOptions(namespace="all"))
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(FileError, match="not a LangGraph store"):
        read_file(file)
