"""An erasure takes a memory's copies, outlasts a kill, and lets nothing outdated come back."""

import subprocess
import sys

import pytest

from memguard import MemGuard, Memory, NotFoundError, StoreError
from memguard.importing import import_contents, read_file
from memguard.storage.sqlite import SqliteDatabase

SECRET = "Otter-Kiln-52"


def on_disk(folder):
    return any(SECRET.encode() in file.read_bytes() for file in folder.iterdir())


def erasure_check(guard):
    return next(check for check in guard.health().checks if check.name == "erasure")


def test_an_erased_memory_is_known_again_whatever_its_id_and_case():
    said = {"text": "Thanks a lot.", "speaker": "Ana", "created_at": "2025-01-01"}
    with MemGuard() as guard:
        for memory in guard.add_many([{"text": "Tea is at four."}, said]):
            guard.erase(memory.id)
        others = [{"text": "Tea is at four.", "namespace": "b"}, {**said, "created_at": "2025-01-02"}, {"text": "Tea."}]
        again = [Memory(**fields) for fields in ({"text": "tea is at FOUR"}, said, *others)]
        assert guard.erased(again) == [True, True, False, False, False]


def test_a_replacement_with_other_words_is_no_copy():
    with MemGuard() as guard:
        guard.add("Tea is at four.", id="old")
        guard.add("Tea is at five.", id="new", supersedes="old")
        assert guard.erase("old").memory_ids == {"default": ("old",)}


def test_every_statement_that_an_erased_change_ended_stays_outdated():
    texts = ["I drive an old Fiesta.", "My car is a blue Fiesta.", "Finally traded it in and bought a Kia."]
    with MemGuard() as guard:
        guard.add_many(
            {"id": n, "text": t, "speaker": "Ana", "created_at": f"202{n}-01-01"} for n, t in enumerate(texts)
        )
        guard.erase("2")
        assert "Fiesta" not in guard.recall("What car does Ana drive?").context


def test_an_erasure_that_was_killed_is_finished_and_reported(tmp_path):
    code = f"""
import os
from memguard import MemGuard
from memguard.storage.sqlite import SqliteDatabase
guard = MemGuard({str(tmp_path)!r})
guard.add("The VPN password is {SECRET}.", id="vpn")
SqliteDatabase.compact = lambda _: os._exit(9)
guard.erase("vpn")
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert on_disk(tmp_path)
    with MemGuard(tmp_path) as guard:
        assert not on_disk(tmp_path)
        assert erasure_check(guard).status == "warning"
        with pytest.raises(NotFoundError):
            guard.erase("no-such-id")
        assert guard.erase("vpn").files_cleaned
    with MemGuard(tmp_path) as guard:
        assert erasure_check(guard).status == "ok"


def test_health_fails_while_an_erasure_cannot_be_finished(tmp_path, monkeypatch):
    def full(_):
        raise StoreError("The disk is full.")

    with MemGuard(tmp_path) as guard:
        guard.add(f"The VPN password is {SECRET}.", id="vpn")
        with monkeypatch.context() as faulty:
            faulty.setattr(SqliteDatabase, "compact", full)
            with pytest.raises(StoreError):
                guard.erase("vpn")
            with MemGuard(tmp_path) as other:
                assert not other.health()
        assert guard.health()
        assert not on_disk(tmp_path)


def test_an_erased_value_stays_masked_where_it_was_repeated(tmp_path):
    question = "What did Ana type on Monday?"
    with MemGuard() as guard, MemGuard() as copy:
        guard.add(f"The VPN password is {SECRET}.", id="vpn")
        guard.add(f"Ana typed {SECRET} twice on Monday.", speaker="Bo")
        guard.erase("vpn")
        guard.export(tmp_path / "all.jsonl")
        import_contents(copy, [read_file(tmp_path / "all.jsonl")])
        for store in (guard, copy):
            assert "Ana typed [withheld] twice" in store.recall(question).context
        guard.undo(guard.audit.overrules()[0].id, by="Mei")
        assert guard.audit.overrules() == []


def test_erasing_a_caller_takes_what_is_private_to_them():
    with MemGuard() as guard:
        guard.add("I keep bees.", private_to="ana")
        assert guard.erase_person(caller="ana", confirm=True).memories == 1
