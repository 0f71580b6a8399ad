"""What was erased does not come back with its file, and what it replaced does not become current."""

import json
from itertools import product

import pytest
from langchain_core.documents import Document

from langchain_memguard import sync_rules
from memguard import MemGuard
from memguard.importing import FileError, import_contents, read_file

RENTS = [
    {"id": "a", "text": "The rent is 900 euros."},
    {"id": "b", "text": "The rent is 950 euros.", "supersedes": "a"},
    {"id": "c", "text": "The rent is 990 euros.", "supersedes": "b"},
]


def save(tmp_path, records, form="json"):
    path = tmp_path / f"m.{form}"
    if form == "json":
        path.write_text(json.dumps(records))
    else:
        with MemGuard() as source:
            source.add_many(records)
            source.export(path)
    return [read_file(path)]


def current(guard):
    return {v.id for m in guard.memories() for v in guard.versions(m.id) if v.state == "current"}


@pytest.mark.parametrize(("form", "whole", "gone"), product(["json", "jsonl"], [True, False], ["a", "b", "c", "bc"]))
def test_a_chain_closes_over_what_was_erased(tmp_path, form, whole, gone):
    """The store held the whole chain before, or only the words that were then erased."""
    files = save(tmp_path, RENTS, form)
    with MemGuard() as guard:
        guard.add_many(RENTS if whole else [{"id": r["id"], "text": r["text"]} for r in RENTS if r["id"] in gone])
        for name in gone:
            guard.erase(name)
        for dry_run in (True, False, False):
            assert import_contents(guard, files, dry_run=dry_run).skipped == {"erased from this store": len(gone)}
        assert {memory.id for memory in guard.memories()} == set("abc") - set(gone)
        assert current(guard) == {"c"} - set(gone)
        assert import_contents(guard, files).restored == {}


def test_an_export_may_hold_changes_to_an_erased_memory(tmp_path):
    with MemGuard() as source, MemGuard() as guard:
        source.add_many(RENTS[:2])
        source.retract("b")
        source.export(tmp_path / "e.jsonl")
        guard.erase(guard.add(RENTS[1]["text"]).id)
        import_contents(guard, [read_file(tmp_path / "e.jsonl")])
        assert current(guard) == current(source) == {"a"}


def test_erased_words_cannot_retire_a_more_trusted_memory(tmp_path):
    with MemGuard() as guard:
        guard.add("Never lend the van.", id="van")
        guard.erase(guard.add("Lend it.").id)
        with pytest.raises(FileError, match="owner trust"):
            import_contents(guard, save(tmp_path, [{"text": "Lend it.", "trust": "tool", "supersedes": "van"}]))


def test_an_erased_id_may_have_been_used_again(tmp_path):
    with MemGuard() as guard:
        guard.erase(guard.add(**RENTS[0]).id)
        guard.add("Tea is at four.", id="a")
        assert import_contents(guard, save(tmp_path, RENTS[:1])).skipped == {"erased from this store": 1}


def test_an_erased_turn_stays_out_of_its_transcript(tmp_path):
    chat = [{"sender": "Ana", "text": text, "timestamp": "2024-02-01 09:00"} for text in ("I am moving.", "Hi.")]
    with MemGuard() as guard:
        import_contents(guard, save(tmp_path, chat))
        guard.erase(guard.memories()[0].id)
        summary = import_contents(guard, save(tmp_path, chat))
        assert (summary.added, summary.already_stored, len(guard.memories())) == (0, 1, 1)


def test_an_erased_rule_is_not_synced_again():
    documents = [Document("Never lend the van to Raj.", id="van"), Document("Never give refunds in cash.")]
    with MemGuard() as guard:
        sync_rules(guard, documents, owner=True, namespace="office")
        guard.erase(guard.memories("office")[0].id, namespace="office")
        report = sync_rules(guard, documents, owner=True, namespace="office")
        assert (report.added, report.unchanged, report.erased, len(guard.memories())) == (0, 1, 1, 1)


def test_an_erasure_by_mistake_can_be_imported_again(tmp_path):
    (tmp_path / "notes.md").write_text("- Tea is at four.\n")
    with MemGuard() as guard:
        import_contents(guard, [read_file(tmp_path / "notes.md")])
        guard.erase_namespace("default")
        added = [
            import_contents(guard, [read_file(tmp_path / "notes.md")], include_erased=on).added for on in (False, True)
        ]
        assert added == [0, 1]
