"""Erasure of a memory, a namespace and a person."""

import gc
import json
import sqlite3

import pytest
from typer.testing import CliRunner

from memguard import InputError, MemGuard, Memory, NotFoundError, StoreError
from memguard.cli.app import app
from tests.conversations.helping import actions, ids, on_disk, turn

STORY = "Marguerite keeps her spare umbrella behind the harmonium."
RULE = {
    "text": "Never delete customer records.",
    "id": "rule",
    "memory_type": "policy",
    "allowed_action_hint": "block",
    "governs": {"any_terms": ["delete"]},
}


def test_text_and_vectors_leave_every_file(stored, folder):
    """Among neighbours that stay, and while the store is still open."""
    for lap in range(3):
        stored.add_many([turn(f"{lap}-{n}", f"Quokka{lap}x{n}y " + "says hello " * (n % 7)) for n in range(8)])
    with sqlite3.connect(folder / "memguard.sqlite3") as connection:
        [(vector,)] = connection.execute("SELECT chunk_vectors FROM derived WHERE seq = 2")
    connection.close()
    doomed = [(lap, n) for n in range(8) if n % 4 for lap in range(3)]
    for lap, n in doomed:
        stored.erase(f"{lap}-{n}")
    assert [(lap, n) for lap, n in doomed if on_disk(folder, f"Quokka{lap}x{n}y")] == []
    assert not on_disk(folder, vector[:64])
    assert on_disk(folder, "Quokka0x4y")
    assert stored.audit.verify()


def test_a_stale_copy_inside_the_file_goes_too(stored, folder):
    """SQLite leaves such copies now and then when it rebalances pages; here one is planted."""
    stored.add(STORY, id="story")
    connection = sqlite3.connect(folder / "memguard.sqlite3", isolation_level=None)
    connection.execute("PRAGMA secure_delete = OFF")
    connection.execute("INSERT INTO policies VALUES ('copy', ?)", [STORY])
    connection.execute("DELETE FROM policies WHERE version = 'copy'")
    connection.close()
    stored.erase("story")
    assert not on_disk(folder, "harmonium")


def test_text_leaves_every_open_store(stored, folder):
    """No object in the process still holds the memory, and another handle stops recalling it."""
    stored.add(STORY + " Only here.", id="story")
    with MemGuard(folder) as other:
        assert ids(other.recall("Where is the umbrella?")) == ["story"]
        stored.erase("story")
        assert ids(other.recall("Where is the umbrella?")) == []
        gc.collect()
        assert not [held for held in gc.get_objects() if type(held) is Memory and held.text.endswith("Only here.")]


def test_records_and_overrules_that_quote_it_go_too(stored, folder):
    """Even those made before the memory was stored; unrelated ones and other namespaces' stay."""
    stored.add_many([RULE])
    quoting = stored.recall(f"Delete the customer records. {STORY}")
    stored.overrule(quoting.id, by="dana", reason="a drill")
    unrelated = stored.recall("Delete the customer records")
    elsewhere = stored.recall("Is it behind a harmonica?", namespace="other")
    stored.add(STORY, id="story")
    receipt = stored.erase("story")
    assert (receipt.memories, receipt.audit_records, receipt.other_events) == (1, 1, 1)
    assert not on_disk(folder, "harmonium")
    assert stored.audit.show(unrelated.id) and stored.audit.show(elsewhere.id)
    assert stored.audit.overrules() == []
    assert stored.audit.verify()
    assert any("backups" in place for place in receipt.not_reached)


def test_a_common_word_takes_no_unrelated_record(guard):
    """Only the request that was that turn goes."""
    guard.recall("Thanks")
    kept = guard.recall("Thanks, and when is lunch?")
    guard.add("Thanks!", id="thanks", speaker="Ana")
    assert guard.erase("thanks").audit_records == 1
    assert guard.audit.show(kept.id)


def test_a_retraction_survives_the_loss_of_its_reason(stored, folder):
    """The reason quoted the erased text; the retracted memory stays retracted."""
    stored.add_many([{"text": STORY, "id": "story"}, {"text": "The umbrella is in the car.", "id": "wrong"}])
    stored.retract("wrong", reason=f"In fact: {STORY}")
    stored.erase("story")
    assert not on_disk(folder, "harmonium")
    assert ids(stored.recall("Where is the umbrella?")) == []
    assert stored.audit.verify()


def test_a_masked_quotation_is_erased_too(stored, folder):
    """In a reason and in a request, but another masked request stays."""
    said = "Dana Whitfield's password is Otter-Kiln-52."
    stored.add_many([{"text": said, "id": "dana"}, {"text": "The umbrella is in the car.", "id": "wrong"}])
    stored.retract("wrong", reason=f"Mixed up with: {said}")
    stored.check_call("send", {"text": said})
    other = stored.check_call("send", {"text": "The till's password is Heron-Loft-17."})
    stored.erase("dana")
    assert not on_disk(folder, "Whitfield")
    assert "till" in stored.audit.show(other.id).request


def test_erasing_a_replacement_does_not_revive_what_it_replaced(stored, folder):
    """The chain holds across the gap, also after reopening."""
    stored.add("The rent is 800.", id="a")
    stored.add("The rent is 900.", id="b", supersedes="a")
    stored.add("The rent is 950.", id="c", supersedes="b")
    stored.erase("b")
    assert [memory.id for memory in stored.history("a")] == ["a", "c"]
    assert actions(stored.recall("What is the rent?")) == {"c": "answer", "a": "archive_only"}
    stored.erase("c")
    with MemGuard(folder) as reopened:
        assert actions(reopened.recall("What is the rent?")) == {"a": "archive_only"}


def test_erasing_a_retracted_replacement_changes_nothing(guard):
    """It never replaced anything."""
    guard.add("The rent is 800.", id="a")
    guard.add("The rent is 8,000.", id="b", supersedes="a")
    guard.retract("b")
    guard.erase("b")
    assert actions(guard.recall("What is the rent?")) == {"a": "answer"}


def test_a_second_call_finishes_a_failed_scrub(stored, folder, monkeypatch):
    """Even from another handle; a third call then finds no such memory."""

    def fail():
        raise StoreError("Erase again.")

    stored.add(STORY, id="story")
    monkeypatch.setattr(stored._store.database, "scrub", fail)
    with pytest.raises(StoreError):
        stored.erase("story")
    assert on_disk(folder, "harmonium")
    with MemGuard(folder) as other:
        assert other.erase("story").erased
        assert not on_disk(folder, "harmonium")
        with pytest.raises(NotFoundError):
            other.erase("story")


def test_a_namespace_goes_with_its_name(stored, folder):
    """Memories, records and the name itself."""
    stored.add(STORY, namespace="tenant-quokka")
    stored.add("The canteen closes at 15:00.")
    stored.recall("Anything on xylophones?", namespace="tenant-quokka")
    receipt = stored.erase_namespace("tenant-quokka")
    assert (receipt.memories, receipt.audit_records) == (1, 1)
    assert not [word for word in ("quokka", "harmonium", "xylophones") if on_disk(folder, word)]
    assert len(stored.memories()) == 1
    assert stored.audit.verify()


@pytest.fixture
def people(stored):
    stored.add_many(
        [
            turn("said", "I keep bees.", speaker="Odalys"),
            turn("other", "I keep goats.", speaker="Ben"),
            {"id": "about", "text": "Prefers the window seat.", "about": "Odalys"},
            {"id": "named", "text": "Lunch with ODALYS on Friday.", "namespace": "work"},
            {"id": "longer", "text": "The Odalysque hangs in the hall.", "namespace": "work"},
        ]
    )
    stored.recall("Anything on xylophones?", namespace="empty", caller="Odalys")
    return stored


@pytest.mark.parametrize(
    ("who", "memories", "records"),
    [
        ({"speaker": "Odalys"}, {"default": ("said", "about")}, 0),
        ({"caller": "Odalys"}, {"default": ("said", "about")}, 1),
        ({"matching": "odalys"}, {"default": ("said", "about"), "work": ("named",)}, 1),
        ({"matching": "odalys", "namespace": "work"}, {"work": ("named",)}, 0),
        ({"matching": "user"}, {}, 0),
    ],
)
def test_a_person_is_previewed_and_then_erased(people, who, memories, records):
    """The preview changes nothing and says exactly what the erasure then does."""
    preview = people.erase_person(**who)
    assert (preview.erased, preview.memory_ids, preview.audit_records) == (False, memories, records)
    assert len(people.memories()) == 5
    assert people.erase_person(**who, confirm=True) == preview.model_copy(
        update={"erased": True, "files_cleaned": True}
    )
    assert len(people.memories()) == 5 - preview.memories
    assert people.audit.verify()


def test_a_callers_request_leaves_the_overrule_that_copied_it(stored, folder):
    """Nothing of the caller is left, and the rule applies again."""
    stored.add_many([RULE])
    asked = stored.recall("Delete the customer records for Zanzibar", caller="odalys")
    stored.overrule(asked.id, by="dana", reason="test data")
    stored.erase_person(caller="odalys", confirm=True)
    assert not on_disk(folder, "Zanzibar") + on_disk(folder, "odalys")
    assert stored.recall("Delete the customer records for Zanzibar").action == "block"


@pytest.mark.parametrize("who", [{}, {"matching": " "}, {"matching": ".*"}, {"speaker": 7}, {"namespace": "default"}])
def test_an_unclear_person_is_refused(people, who):
    """Nothing is erased."""
    with pytest.raises(InputError):
        people.erase_person(**who, confirm=True)
    assert len(people.memories()) == 5


def test_the_commands(people, folder):
    """History shows states, a person needs --yes, and an unclear command erases nothing."""

    def run(*arguments):
        return CliRunner().invoke(app, [*arguments, "--store", str(folder)])

    people.add("My desk is on floor 2", id="old")
    people.add("My desk moved to floor 5", id="new")
    lines = [json.loads(line) for line in run("history", "old", "--json").stdout.splitlines()]
    assert [(line["state"], line["inferred"]) for line in lines] == [("replaced", False), ("current", True)]
    assert run("retract", "new", "--reason", "a slip").exit_code == 0
    assert "new (retracted" in run("history", "new").stdout
    assert "Would erase: memories 2" in run("erase", "--speaker", "Odalys").stdout
    assert "Would erase: memories 2" in run("erase", "--all", "--namespace", "work").stdout
    assert [run("erase", *bad).exit_code for bad in ([], ["--all"], ["old", "--caller", "x"], ["nobody"])] == [2] * 4
    assert len(people.memories()) == 7
    assert "backups" in run("erase", "--speaker", "Odalys", "--yes").stdout
    assert json.loads(run("erase", "old", "--json").stdout)["memory_ids"] == {"default": ["old"]}
    assert run("erase", "--all", "--namespace", "work", "--yes").exit_code == 0
    assert {memory.id for memory in people.memories()} == {"other", "new"}
