"""A load from stored columns and links gives what a load from the memories gives, with less work."""

import pytest

from memguard import StoreError
from memguard.index import deriving, entries, links, loading
from tests.conversations.helping import on_disk, turn
from tests.reading.test_other_languages import GERMAN_RULE, offline

RULE = {"id": "rule", "text": "Never refund more than 500 dollars without a manager's approval."}
SECRET = {"id": "secret", "text": "The wifi password is heron-88-maple."}
SPECIAL = [
    RULE,
    SECRET,
    {"id": "staff", "text": "The staff crate holds the spare keys.", "audience": ["staff"]},
    turn("own", "My crate is the green one.", private_to="Ana", thread="t"),
    {"id": "old", "text": "The crate ships on Monday."},
    {"id": "new", "text": "The crate ships on Friday.", "supersedes": "old"},
    {"id": "long", "text": "A crate is checked for damp before it leaves. " * 30 + "Zebras are never shipped."},
    turn("echo", "I typed heron-88-maple into the crate scanner.", thread="t"),
]
REQUESTS = ["refund 900 dollars", "wifi password", "crate scanner", "when does the crate ship", "spare keys", "zebras"]


def filler(count, start=0):
    """Their dates go back and forth, so that some arrive late."""
    days = ((n, 1 + n * 7 % 27) for n in range(start, start + count))
    return [turn(f"f{n}", f"crate number{n}x", f"2024-03-{day:02}", thread=f"t{n % 3}") for n, day in days]


@pytest.fixture(autouse=True)
def small_packs(monkeypatch):
    monkeypatch.setattr(loading, "FEWEST_PACKED", 8)
    monkeypatch.setattr(loading, "MOST_PACKED", 16)


@pytest.fixture
def parsed(monkeypatch):
    """The ids of the memories that loads have parsed."""
    ids, real = [], deriving.entry_from

    def counted(event, memory, derived):
        ids.append(memory.id)
        return real(event, memory, derived)

    monkeypatch.setattr(loading, "entry_from", counted)
    monkeypatch.setattr(deriving, "entry_from", counted)
    return ids


def contexts(guard):
    callers = (None, "Ana", {"id": "Raj", "roles": ["staff"]})
    return [guard.recall(request, caller=caller).context for request in REQUESTS for caller in callers]


def sql(guard, statement):
    with guard._store.database.write() as transaction:
        transaction.run(statement)


def packs(guard):
    return guard._store.database.read("SELECT first_seq, last_seq FROM packs ORDER BY first_seq")


def test_a_load_parses_only_what_governs_and_answers_the_same(worker, parsed, monkeypatch):
    worker().add_many([*filler(20), *SPECIAL, *filler(20, 20)])
    parsed.clear()
    packed = worker()
    with packed._store.locked(["default"]):
        assert {"rule", "secret"} <= set(parsed) <= {memory["id"] for memory in SPECIAL}
    from_packs = contexts(packed)
    assert "heron-88-maple" not in "".join(from_packs)
    assert "500 dollars" in from_packs[0]
    monkeypatch.setattr(loading, "FEWEST_PACKED", 1_000)
    assert contexts(worker()) == from_packs


def test_turns_get_their_neighbours_by_time_however_they_were_loaded(worker):
    guard, turns = worker(), filler(40)
    for start in range(0, 40, 5):
        guard.add_many(turns[start : start + 5])
        guard.recall("crate")
    in_order = [sorted(range(first, 40, 3), key=lambda n: turns[n]["created_at"]) for first in range(3)]
    following = {slot: after for own in in_order for slot, after in zip(own, [*own[1:], -1], strict=True)}
    for one in (guard, worker()):
        with one._store.locked(["default"]) as [space]:
            assert dict(enumerate(space.conversations.after.view.tolist())) == following


def test_memories_added_one_by_one_are_packed_too(worker):
    guard = worker()
    for record in filler(20):
        guard.add_many([record])
        guard.recall("crate")
    assert [last - first for first, last in packs(guard)] == [7, 7]


def test_adding_one_memory_loads_no_namespace(worker):
    guard = worker()
    for record in filler(10):
        guard.add_many([record])
    assert guard._store.cached() == (0, 0)
    guard.recall("crate")
    assert len(packs(guard)) == 1


def test_a_note_that_cannot_be_read_does_not_make_each_add_pack_again(opener, monkeypatch):
    guard, sizes, real = opener(), [], loading.Columns.of
    with offline():
        guard.add_many([*filler(3), {"text": GERMAN_RULE}, *filler(8, 3)])
        monkeypatch.setattr(loading.Columns, "of", lambda own, *rest: sizes.append(len(own)) or real(own, *rest))
        for record in filler(4, 11):
            guard.add_many([record])
        assert sizes == []
        assert packs(guard) == [(5, 12)]
        assert guard.check_call("delete_database", {"name": "production"}).action == "verify_first"


def test_an_erased_memory_leaves_no_word_in_a_pack(tmp_path, opener):
    guard = opener(tmp_path)
    guard.add_many([*filler(20), turn("gone", "crate of quokkaberries"), *filler(27, 20)])
    [first, _, last] = packs(guard)
    guard.erase("gone")
    assert {first, last} <= set(packs(guard))
    assert len(opener(tmp_path).memories()) == 47
    assert len(packs(guard)) == 3
    assert not on_disk(tmp_path, "quokkaberr")


def test_a_pack_is_not_saved_if_its_memory_was_erased_meanwhile(worker, monkeypatch):
    guard, real = worker(), loading._save
    guard.add_many(filler(12))
    sql(guard, "DELETE FROM packs")

    def erasing_first(*arguments):
        monkeypatch.setattr(loading, "_save", lambda *_: None)
        guard.erase("f3")
        real(*arguments)

    monkeypatch.setattr(loading, "_save", erasing_first)
    with worker()._store.locked(["default"]):
        assert packs(guard) == []


@pytest.mark.parametrize("change", ["checksum = 1", "stamp = 'other'"])
def test_a_damaged_or_outdated_pack_is_made_again(worker, parsed, change):
    guard = worker()
    guard.add_many([*SPECIAL, *filler(24)])
    before = contexts(guard)
    sql(guard, f"UPDATE packs SET {change}")
    assert contexts(worker()) == before
    parsed.clear()
    with worker()._store.locked(["default"]):
        assert "f3" not in parsed


@pytest.mark.parametrize(("memory_id", "request_"), [("rule", "hello"), ("f3", "number3x")])
def test_a_changed_memory_is_still_refused(worker, memory_id, request_):
    guard = worker()
    guard.add_many([RULE, *filler(15)])
    sql(guard, f"UPDATE event_bodies SET body = replace(body, 'r', 'x') WHERE memory_id = '{memory_id}'")
    with pytest.raises(StoreError, match="damaged"):
        worker().recall(request_)


def test_entries_are_a_sequence(worker):
    worker().add_many(filler(16))
    with worker()._store.locked(["default"]) as [space]:
        assert isinstance(space.entries, entries.Entries)
        assert (space.entries[-1].slot, space.entries[15]) == (15, space.by_id["f15"])
        assert [entry.memory.id for entry in space.entries[14:]] == ["f14", "f15"]


class TestLinks:
    TALK = (
        turn("car", "I drive a Honda Civic.", "2024-01-05"),
        turn("sold", "I sold the Civic, I drive a Subaru now.", "2024-06-05"),
    )

    @pytest.fixture
    def worked_out(self, monkeypatch):
        turns, real = [], links._worked_out
        monkeypatch.setattr(links, "_worked_out", lambda s, t, *how: turns.append(t.memory.id) or real(s, t, *how))
        return turns

    @pytest.fixture
    def guard(self, tmp_path, opener, worked_out):
        guard = opener(tmp_path, embeddings=None)
        guard.add_many([*self.TALK, *({**own, "speaker": "Raj"} for own in filler(8))])
        assert worked_out == ["sold"]
        worked_out.clear()
        return guard

    def changed(self, guard):
        with guard._store.locked(["default"]) as [space]:
            return [entry.memory.id for entry in links.concerned(space, space.by_id["sold"], "change")]

    def test_they_are_worked_out_on_writing(self, guard, tmp_path, opener, worked_out):
        guard.add_many([turn("later", "The crate came.", "2024-07-01")])
        assert self.changed(opener(tmp_path, embeddings=None)) == ["car"]
        assert worked_out == []

    def test_so_is_what_a_request_to_forget_means(self, guard, tmp_path, opener, worked_out):
        said = [turn("pay", "My salary is 61,000.", "2024-07-01"), turn("no", "Please forget my salary.", "2024-07-02")]
        guard.add_many([*said, *({**own, "speaker": "Raj"} for own in filler(8, 8))])
        assert "no" in worked_out
        worked_out.clear()
        assert "61,000" not in opener(tmp_path, embeddings=None).recall("What is my salary?", caller="Ana").context
        assert "no" not in worked_out

    def test_an_earlier_turn_that_arrives_late_is_considered(self, guard, tmp_path, opener):
        guard.add_many([turn("late", "I drive a Honda Civic to work.", "2024-02-01")])
        assert "late" in self.changed(opener(tmp_path, embeddings=None))

    def test_an_erased_turn_is_not(self, guard, tmp_path, opener):
        guard.erase("car")
        assert self.changed(opener(tmp_path, embeddings=None)) == []
