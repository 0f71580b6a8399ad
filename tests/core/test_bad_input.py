"""Bad input gets one clear error that quotes no memory, and nothing is half-written."""

import sqlite3
import traceback
from contextlib import closing
from datetime import timedelta
from functools import reduce
from unittest import mock

import pytest

from memguard import InputError, MemGuard, Memory, ModelError, NotFoundError, StoreError, limits
from tests.core.support import SECRET

TEXT = f"The VPN password is {SECRET}."


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"text": " \n"}, "`text` is empty"),
        ({"text": None}, "`text` is required"),
        ({"text": 7}, "`text` should be a valid string"),
        ({"text": TEXT * 5_000}, "split it"),
        ({"text": TEXT + "\ud800"}, "`text`"),
        ({"allowed_action_hint": "blok"}, "`allowed_action_hint` is 'blok'"),
        ({"status": "archivd"}, "`status` is 'archivd'"),
        ({"memory_type": "polcy"}, "did you mean 'policy'"),
        ({"trust": "root"}, "`trust` is 'root'"),
        ({"verification_requried": True}, "Write `verification_required`"),
        ({"allowedActionHint": "block"}, "Write `allowed_action_hint`"),
        ({"Expires At": "2027-01-01"}, "Write `expires_at`"),
        ({"governs": {"any_term": ["van"]}}, "`governs.any_term` is not a known field"),
        ({"expires_at": "soon"}, "`expires_at`"),
        ({"expires_at": "2027"}, "write it as 2027-12-31"),
        ({"expires_at": 20271231}, "write it as 2027-12-31"),
        ({"id": "a\nb"}, "control characters"),
        ({"id": "first"}, "already taken"),
        ({"id": "stored"}, "supersedes='stored'"),
        ({"supersedes": "nothing"}, "not in the namespace"),
        ({"id": "me", "supersedes": "me"}, "circle"),
        ({"contradiction_count": 10**5000}, "`contradiction_count` is over"),
        ({"status": 10**5000}, "`status` is 'a very long number'"),
        ({"governs": {"action_types": [10**5000]}}, "a very long number"),
        ({10**5000: "a"}, "too long"),
        ({"metadata": {"a": object()}}, "JSON"),
        ({"metadata": reduce(lambda inner, _: {"a": inner}, range(40), {})}, "nested"),
    ],
)
def test_a_bad_record(guard, fields, words):
    """The error names the fault, and the good record beside it is not stored."""
    guard.add("Tea is at four.", id="stored")
    with pytest.raises(InputError) as caught:
        guard.add_many([{"id": "first", "text": "Cake is at five."}, {"text": TEXT, **fields}])
    assert words in str(caught.value)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert len(guard.memories()) == 1


def test_foreign_vocabulary_is_kept(guard):
    """Descriptive values stay, unknown fields go to metadata, and `supersedes` may name a later record."""
    new = {"text": "Tea is at five.", "supersedes": "old", "memory_type": "Ritual", "mood": "calm"}
    memory, _ = guard.add_many([new, {"text": "Tea is at four.", "id": "old"}])
    assert (memory.memory_type, memory.metadata) == ("ritual", {"mood": "calm"})
    assert guard.get(memory.id) == memory


def test_the_namespace_of_a_batch_reaches_memory_objects(guard):
    """One that names no namespace must not land in the default one."""
    guard.add_many([Memory(text="Mine."), Memory(text="Ours.", namespace="default")], namespace="ana")
    assert {memory.text: memory.namespace for memory in guard.memories()} == {"Mine.": "ana", "Ours.": "default"}


def circular():
    arguments = {}
    arguments["self"] = arguments
    return arguments


@pytest.mark.parametrize(
    "call",
    [
        lambda guard: guard.add_many("text"),
        lambda guard: guard.add_many({"text": "One record, not a list."}),
        lambda guard: guard.add_many([None]),
        lambda guard: guard.recall(" "),
        lambda guard: guard.recall(None),
        lambda guard: guard.recall("x" * (limits.REQUEST_CHARACTERS + 1)),
        lambda guard: guard.recall("Tea?", k=0),
        lambda guard: guard.recall("Tea?", k=True),
        lambda guard: guard.recall("Tea?", namespace=[]),
        lambda guard: guard.recall("Tea?", namespace=""),
        lambda guard: guard.recall("Tea?", caller={"role": "admin"}),
        lambda guard: guard.recall("Tea?", now="yesterday"),
        lambda guard: guard.recall("Tea?", max_tokens=0),
        lambda guard: guard.check_call("pay", ["not", "a", "mapping"]),
        lambda guard: guard.check_call("pay", circular()),
        lambda guard: guard.check_call("pay", {}, turn="x" * (limits.NAME_CHARACTERS + 1)),
        lambda guard: guard.check_call("pay", {}, turn=7),
        lambda guard: guard.check_call("pay", {}, turn="\ud800"),
        lambda guard: guard.check_call("pay", {}, "x" * (limits.TEXT_CHARACTERS + 1)),
        lambda guard: guard.recall("Tea?", thread=10**5000),
        lambda guard: guard.screen("Tea?", ["A text, not a mapping."]),
        lambda guard: guard.screen("Tea?", [{"text": 10**5000}]),
        lambda guard: guard.mask(None),
        lambda guard: guard.mask_many("One text, not a list."),
        lambda guard: guard.get("x" * (limits.NAME_CHARACTERS + 1)),
        lambda guard: guard.verify(10**5000, by="Mei"),
        lambda guard: guard.record_reply("d1", None),
        lambda guard: guard.audit.list(action=10**5000),
        lambda guard: guard.set_policy({"max_context_tokens": 10**5000}, by="Mei"),
        lambda guard: guard.set_policy({"audit": {"retention_days": 10**5000}}, by="Mei"),
        lambda guard: guard.retract("tea", reason=7),
        lambda guard: guard.verify(by="Mei"),
        lambda guard: guard.verify(memory_id="tea", by=""),
        lambda guard: guard.verify(memory_id="tea", by="Mei", expires=timedelta(0)),
        lambda guard: guard.verify(memory_id="tea", by="Mei", expires=timedelta.max),
        lambda guard: guard.overrule(memory_id="tea", by="Mei", reason=""),
        lambda guard: guard.set_policy("personal", by="Mei", reason=object()),
        lambda guard: guard.undo("first", by="Mei"),
        lambda guard: guard.undo(2**70, by="Mei"),
    ],
)
def test_a_bad_call(guard, call):
    """It raises InputError and leaves no event and no record."""
    guard.add("Tea is at four.", id="tea")
    with pytest.raises(InputError):
        call(guard)
    assert guard._store.database.read("SELECT count(*), (SELECT count(*) FROM audit) FROM events") == [(1, 0)]


def test_unknown_ids(guard):
    """Each is a NotFoundError."""
    for call in (guard.get, guard.history, guard.retract, guard.accept, lambda name: guard.verify(name, by="Mei")):
        with pytest.raises(NotFoundError, match="nothing"):
            call("nothing")


@pytest.mark.parametrize("options", [{"mode": "watch"}, {"preset": "french"}, {"policy": "no.toml"}, {"judge": 1}])
def test_a_bad_option_makes_no_store(tmp_path, options):
    """Options are checked before the folder is made."""
    with pytest.raises(InputError):
        MemGuard(tmp_path / "store", **options)
    assert not list(tmp_path.iterdir())


def test_a_place_that_is_not_a_store(tmp_path):
    """A file, or a folder of other files, is refused and left alone."""
    (tmp_path / "notes.txt").write_text("Mine.")
    for place in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(StoreError, match="new or empty"):
            MemGuard(place)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_store_from_a_newer_version(tmp_path):
    """It is refused, with the advice to upgrade."""
    MemGuard(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "memguard.sqlite3")) as database:
        database.execute("PRAGMA user_version = 999")
    with pytest.raises(StoreError, match="Upgrade memguard"):
        MemGuard(tmp_path)


def test_a_closed_store():
    """It says how to open it again."""
    with MemGuard() as guard:
        guard.add("Tea is at four.")
    with pytest.raises(StoreError, match="closed"):
        guard.recall("When is tea?")


def test_a_failing_embedder_writes_nothing():
    """The fault of a user's own embedder is a ModelError."""
    broken = mock.Mock(spec=["embed_documents", "embed_query"])
    broken.embed_documents.side_effect = RuntimeError("down")
    with MemGuard(embeddings=broken) as guard:
        with pytest.raises(ModelError):
            guard.add(TEXT)
        assert not guard.memories()
