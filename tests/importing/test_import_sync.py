"""Importing a folder, and keeping a store in step with it."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from memguard import InputError, MemGuard, State
from memguard.cli.app import app
from memguard.importing import FileError, ReadOptions, import_contents, read_file, read_folder

LIMIT, VAN, TEA = "Never refund more than $200.", "Never lend the van.", "Tea is at four."
DATABASE = "Never delete the production database."
LEND = "Lend the van to Sam."


@pytest.fixture
def guard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with MemGuard("store") as guard:
        yield guard


def write(name, *lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n\n".join(lines))


def load(guard, path="docs", *, exclude=(), namespace=None, sync=True, **options):
    reading = ReadOptions(namespace=namespace)
    contents = read_folder(path, reading, exclude=exclude) if Path(path).is_dir() else read_file(path, reading)
    return import_contents(guard, [contents], sync=sync, **options)


def counts(summary):
    return summary.added, summary.changed, summary.retired, summary.already_stored


def current(guard, namespace="default"):
    def state(memory):
        return next(v.state for v in guard.versions(memory.id, namespace=namespace) if v.id == memory.id)

    return sorted(memory.text for memory in guard.memories(namespace) if state(memory) is State.CURRENT)


def run(*words, status=0):
    result = CliRunner().invoke(app, ["import", *words, "--store", "store"])
    assert result.exit_code == status, result.output
    return result.output


def test_a_folder_is_imported_and_what_is_skipped_is_counted(guard):
    """Nothing outside the folder is read, and a pipe does not hang it."""
    write("docs/rules.md", VAN)
    write("docs/team/tea.txt", TEA)
    write("outside.md", "The vault is in the cellar.")
    for name in ("logo.png", "empty.md", ".git/notes.md", "drafts/new.md", "node_modules/x/README.md"):
        write(f"docs/{name}", "" if name == "empty.md" else "Never mind this.")
    write("docs/mkdocs.yml", "site_name: Handbook")
    guard.export("docs/backup.jsonl")
    Path("docs/link.md").symlink_to("../outside.md")
    Path("docs/loop").symlink_to(".")
    os.mkfifo("docs/pipe.md")
    printed = run("docs", "--exclude", "drafts/")
    assert {memory.source: memory.text for memory in guard.memories()} == {"rules.md": VAN, "team/tea.txt": TEA}
    assert ("(.png file): 1" in printed, "mkdocs.yml" in printed) == (True, True)
    again = json.loads(run("docs", "--exclude", "drafts", "--json"))
    assert (again["added"], sum(again["skipped"].values())) == (0, 10)


def test_progress_counts_files(guard):
    """Before any model runs."""
    write("docs/a.md", VAN)
    write("docs/b.md", TEA)
    seen = []
    read_folder("docs", progress=lambda *step: seen.append(step))
    assert seen == [(1, 2), (2, 2)]


@pytest.mark.parametrize("path", ["docs", "docs/rules.md"])
@pytest.mark.parametrize("first", [(), ("--sync",)])
def test_an_edited_file(guard, path, first):
    """The dry run shows what the run does, the old rules end, history keeps both, and a second run changes nothing."""
    write("docs/rules.md", LIMIT, VAN, TEA)
    run(path, *first)
    assert guard.recall(LEND).action == "block"
    write("docs/rules.md", TEA, LIMIT.replace("200", "500"))
    head = guard.audit.head()
    preview = run(path, "--sync", "--dry-run")
    assert ("replace 1 and retire 1" in preview, LIMIT in preview, VAN in preview) == (True, True, True)
    assert guard.audit.head() == head
    assert "replaced 1 and retired 1" in run(path, "--sync")
    [rule] = guard.rules()
    assert [memory.text for memory in guard.history(rule.memory_id)] == [LIMIT, "Never refund more than $500."]
    head = guard.audit.head()
    assert (counts(load(guard, path)), load(guard, path, sync=False).added) == ((0, 0, 0, 2), 0)
    assert guard.audit.head() == head
    assert guard.recall(LEND).rules == ()


def test_a_missing_or_empty_folder_retires_nothing(guard):
    """Nor does one whose files are all empty, or a file that is broken."""
    write("docs/rules.md", VAN)
    load(guard)
    head = guard.audit.head()
    write("docs/broken.json", '[{"text": ')
    assert "broken.json" in run("docs", "--sync", status=2)
    Path("docs/broken.json").unlink()
    write("docs/rules.md", "")
    assert "holds no memories" in run("docs", "--sync", status=2)
    Path("docs/rules.md").unlink()
    assert "holds no memories" in run("docs", "--sync", status=2)
    Path("docs").rmdir()
    assert "check the path" in run("docs", "--sync", status=2)
    assert guard.audit.head() == head


def test_a_file_that_can_no_longer_be_read_keeps_its_rules(guard):
    """A slip in a header is no deletion. Excluding a file is."""
    write("docs/rules.csv", f"text\n{VAN}")
    write("docs/tea.md", TEA)
    load(guard)
    write("docs/rules.csv", f"wording\n{VAN}")
    summary = load(guard)
    assert (summary.retired, len(summary.not_memories), current(guard)) == (0, 1, [VAN, TEA])
    assert (load(guard, exclude=["*.csv"]).retired, current(guard)) == (1, [TEA])


def test_sources_keep_apart(guard):
    """Another folder, another namespace and a memory added by hand are untouched, even with the same words."""
    guard.add(LIMIT)
    write("docs/a.md", VAN, TEA)
    write("docs-old/a.md", VAN)
    for options in ({}, {"path": "docs-old"}, {"namespace": "shop"}):
        load(guard, **options)
    write("docs/a.md", TEA)
    assert counts(load(guard)) == (0, 0, 1, 1)
    assert (current(guard), current(guard, "shop")) == ([VAN, LIMIT, TEA], [VAN, TEA])


def test_a_named_folder_may_move(guard):
    """And an export carries what a sync needs."""
    write("docs/a.md", VAN, TEA)
    load(guard, name="handbook")
    shutil.move("docs", "checkout")
    write("checkout/a.md", TEA)
    guard.export("export.jsonl")
    with MemGuard() as other:
        load(other, "export.jsonl", sync=False)
        for store in (guard, other):
            assert counts(load(store, "checkout", name="handbook")) == (0, 0, 1, 1)
    with pytest.raises(InputError, match="not exports"):
        load(guard, "export.jsonl")


def test_memories_from_before_files_were_noted_are_adopted(guard):
    """With their overrules."""
    write("docs/a.md", VAN, TEA)
    with MemGuard("store") as same:
        contents = read_file("docs/a.md")
        import_contents(same, [type(contents)(contents.entries, contents.skipped)])
    guard.overrule(guard.recall(LEND).id, by="olga", reason="Sam may.")
    assert (counts(load(guard)), current(guard), guard.recall(LEND).action) == ((0, 0, 0, 2), [VAN, TEA], "answer")
    write("docs/a.md", TEA)
    assert (counts(load(guard)), current(guard)) == ((0, 0, 1, 1), [TEA])


@pytest.mark.parametrize("end", [MemGuard.retract, MemGuard.erase])
def test_what_the_owner_ended_stays_ended(guard, end):
    """Also when its file is renamed, or deleted."""
    write("docs/a.md", VAN)
    write("docs/tea.md", TEA)
    load(guard)
    end(guard, guard.rules()[0].memory_id)
    head = guard.audit.head()
    for change in (lambda: None, lambda: shutil.move("docs/a.md", "docs/b.md"), Path("docs/b.md").unlink):
        change()
        load(guard)
        assert guard.audit.head() == head


def test_accepted_labels_last_until_the_note_is_deleted(guard):
    """The labelled copy stands for the file's note."""
    write("docs/a.md", VAN, TEA)
    load(guard)
    guard.accept(guard.rules()[0].memory_id)
    assert counts(load(guard)) == (0, 0, 0, 2)
    write("docs/a.md", TEA)
    assert (counts(load(guard)), guard.rules()) == ((0, 0, 1, 1), [])


def test_records_with_ids(guard):
    """An id ties two versions together, the file's own `supersedes` holds, and another source's id is not taken."""

    def sync(*records):
        write("docs/r.json", json.dumps(records))
        load(guard)
        assert counts(load(guard))[:3] == (0, 0, 0)
        return current(guard)

    old, new = {"id": "r1", "text": VAN}, {"id": "r2", "text": DATABASE, "supersedes": "r1"}
    assert (sync(old), sync({**old, "text": LIMIT})) == ([VAN], [LIMIT])
    assert [memory.id for memory in guard.history("r1")] == ["r1", "r1.2"]
    assert (sync(old, new), sync({**old, "text": TEA}, new), sync(old)) == ([DATABASE], [DATABASE], [VAN])
    guard.add(TEA, id="mine")
    for record, words in (({"id": "mine", "text": LIMIT}, "elsewhere"), ({**new, "supersedes": "r9"}, "names no")):
        with pytest.raises(FileError, match=words):
            sync(record)


@pytest.mark.parametrize("seed", range(3))
def test_the_store_says_what_the_folder_says(guard, seed):
    """After any run of edits, moves, repeats, deletions and returns, whether a folder or one file is synced."""
    chance = random.Random(seed)
    notes = [f"The {thing} is in room {room}." for thing in ("kettle", "ladder") for room in (1, 2, 3)]
    for _ in range(8):
        shutil.rmtree("docs", ignore_errors=True)
        files = {name: chance.sample(notes, chance.randint(1, 3)) for name in chance.sample(["a", "b", "c/d"], 2)}
        for name, lines in files.items():
            write(f"docs/{name}.md", *lines)
        load(guard, f"docs/{chance.choice([*files])}.md", sync=True)
        load(guard)
        assert current(guard) == sorted(line for lines in files.values() for line in lines)
        assert counts(load(guard))[:3] == (0, 0, 0)
    assert guard.audit.verify()


@pytest.mark.parametrize("suspend", [False, True])
def test_an_overrule_follows_its_rule(guard, suspend):
    """Through an edit of its paragraph and a move to another file, until the rule itself changes."""
    paragraph = "The workshop has two vans. They are parked in the yard. The keys hang in the office.\n- {}"
    write("docs/a.json", json.dumps([paragraph.format(VAN), TEA]))
    load(guard)
    guard.overrule(guard.recall(LEND).id, by="olga", reason="Sam may.", suspend=suspend)
    write("docs/a.json", json.dumps([paragraph.replace("two", "three").format(VAN), TEA]))
    assert load(guard, dry_run=True).overrules_kept == load(guard).overrules_kept == 1
    shutil.move("docs/a.json", "docs/b.json")
    assert (load(guard).overrules_kept, guard.recall(LEND).action) == (1, "answer")
    [overrule] = guard.audit.overrules()
    assert (overrule.by, overrule.reason) == ("olga", "Sam may.")
    write("docs/b.json", json.dumps([paragraph.format("Never lend the van to anyone."), TEA]))
    assert (load(guard).overrules_ended, guard.recall(LEND).action, guard.audit.overrules()) == (1, "block", [])


def test_an_overrule_never_reaches_further(guard):
    """A new rule is not suspended, and a new value is not opened."""
    door = "The door password is Otter-Kiln-52."
    write("docs/a.json", json.dumps([VAN, f"{door} Ring twice."]))
    load(guard)
    van, entry = guard.memories()
    guard.overrule(memory_id=van.id, by="olga", reason="Lifted.", suspend=True)
    guard.overrule(memory_id=entry.id, by="olga", reason="It is public.")
    write("docs/a.json", json.dumps([f"{VAN}\n\n{DATABASE}", f"{door} Ring once."]))
    load(guard)
    assert guard.recall("Delete the production database.").action == "block"
    assert "Otter-Kiln-52" in guard.recall("What is the door password?").context
    write("docs/a.json", json.dumps([f"{door} The safe password is Heron-Spoke-41."]))
    load(guard)
    assert "Heron-Spoke-41" not in guard.recall("What is the safe password?").context


def test_an_erased_value_stays_masked_through_an_edit(guard):
    """The mask moves with the words."""
    guard.add("The wifi password is Heron-Spoke-41.", id="wifi")
    write("docs/a.md", "The sticker on the router says heron spoke 41.")
    load(guard)
    guard.erase("wifi")
    write("docs/a.md", "Since May, the sticker on the router says heron spoke 41.")
    load(guard)
    context = guard.recall("What does the sticker on the router say?").context
    assert ("Since May" in context, "heron" in context) == (True, False)
