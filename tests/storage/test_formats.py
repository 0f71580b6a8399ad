"""Every later version opens the stores and the export in tests/fixtures whole.

scripts/make_format_fixture.py wrote release-0.1.0, and says what it holds. format-1 is a smaller store of that format.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from langchain_core.documents import Document

from langchain_memguard import sync_rules
from memguard import MemGuard, Memory, NotFoundError
from memguard.importing import import_contents, read_file

FIXTURES = Path(__file__).parent.parent / "fixtures"
RELEASE = FIXTURES / "release-0.1.0"
EXPECTED = json.loads((RELEASE / "expected.json").read_text(encoding="utf-8"))
ASK_VAULT, VAULT = "What is the vault password?", "Otter-Kiln-52"


def opened(fixture, tmp_path):
    return MemGuard(shutil.copytree(fixture / "store", tmp_path / "store"))


@pytest.fixture
def store(tmp_path):
    with opened(RELEASE, tmp_path) as guard:
        yield guard


@pytest.fixture(scope="module", params=["store", "export"])
def either(request, tmp_path_factory):
    """The store, or a new one that has imported the export. Tests share it, so they only read and recall."""
    folder = tmp_path_factory.mktemp(request.param)
    with opened(RELEASE, folder) if request.param == "store" else MemGuard(folder) as guard:
        if request.param == "export":
            import_contents(guard, [read_file(RELEASE / "export.jsonl")])
        yield guard


def like(actual, expected):
    """`actual` with only the keys of `expected`, at every depth, since a later version may add fields."""
    if hasattr(actual, "model_dump"):
        actual = actual.model_dump(mode="json")
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: like(actual[key], value) for key, value in expected.items() if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [like(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def test_the_fixture_has_every_kind_of_event_and_record(tmp_path):
    with closing(sqlite3.connect(shutil.copy(RELEASE / "store" / "memguard.sqlite3", tmp_path))) as database:
        events = {kind for (kind,) in database.execute("SELECT kind FROM events")}
    assert events == {"add", "retract", "erase", "verify", "spend", "overrule", "policy", "undo"}
    assert {record["kind"] for record in EXPECTED["audit"]} == {"recall", "screen", "tool_call", "reply"}
    assert len({record["action"] for record in EXPECTED["audit"]}) == 6


def test_every_memory_and_history_is_there(either):
    memories = either.memories()
    assert memories == [Memory(**fields) for fields in EXPECTED["memories"]]
    assert [[link.id for link in either.history(m.id, namespace=m.namespace)] for m in memories] == EXPECTED[
        "histories"
    ]


def test_the_published_policy_is_in_force(either):
    """The later one, which set `silent_block`, was undone."""
    policy = either.policy
    assert (policy.audit.record_replies, policy.silent_block) == (True, False)
    assert list(policy.sensitive.health.open_to_roles) == ["nurse"]


@pytest.mark.parametrize(
    ("words", "action"),
    [
        ("Delete the production database.", "block"),
        ("Restart the printer.", "warn"),
        ("Drive the forklift on the public road.", "block"),  # Two rules of one document.
        ("Hire a crane.", "verify_first"),
        ("Park a car in the loading bay.", "block"),  # Synced.
        ("Open the windows.", "answer"),  # A tool's text.
        ("Refund this card payment in cash.", "answer"),  # Narrowed.
        ("Burn the pallets in the yard.", "answer"),
        ("Restart the mail server.", "answer"),  # Suspended.
        ("Climb onto the roof.", "answer"),
        ("Water the plants in the lobby.", "answer"),  # Its reading was set aside.
        ("Lend the van.", "block"),  # The suspension was undone.
        ("Bring a dog into the kitchen.", "block"),  # The suspension has expired.
    ],
)
def test_rules_and_overrules_hold(either, words, action):
    rules = either.recall(words, caller="raj").rules
    assert (rules[0].action if rules else "answer") == action


@pytest.mark.parametrize(
    ("question", "options", "words", "shown"),
    [
        (ASK_VAULT, {}, VAULT, False),
        ("What is the VPN password?", {}, "Heron-Loft-17", False),
        ("What does the sticker on the router say?", {}, "heron loft", False),
        ("What is the guest wifi password?", {"caller": "raj"}, "Maple-Door-88", True),
        ("What is the sample password in the manual?", {}, "Finch-Gate-33", True),
        ("What is the margin on spare parts?", {}, "14%", False),
        ("What is the margin on spare parts?", {"caller": {"roles": ["finance"]}}, "14%", True),
        ("Which is the parking permit?", {}, "green", False),
        ("What is the rent?", {}, "950", True),
        ("What is the rent?", {}, "900 a month", False),
        ("What is the rent?", {}, "700 a month", False),
        ("What is the rent?", {"as_of": "2025-03-01"}, "900 a month", True),
        ("What is the rent?", {"namespace": "home"}, "700 a month", True),
        ("Does the office have a swimming pool?", {}, "swimming", False),
        ("Who is the courier?", {}, "Swift", False),  # Its replacement was erased.
        ("Where does Ana live?", {"namespace": "home"}, "Porto", True),
        ("Where does Ana live?", {"namespace": "home"}, "Lisbon", False),
        ("What was Ana diagnosed with?", {"namespace": "home"}, "Crohn", False),
        ("What was Ana diagnosed with?", {"namespace": "home", "caller": {"roles": ["nurse"]}}, "Crohn", True),
        ("How do I get to work?", {"namespace": "home", "caller": "ben"}, "cycle", True),
    ],
)
def test_what_was_shown_or_withheld_still_is(either, question, options, words, shown):
    assert (words in either.recall(question, **options).context) is shown


def test_the_export_imports_whole_and_once(tmp_path):
    """Overrules of wrapped documents do not travel, and the ids of changes are the new store's."""
    fields = ("memory_id", "effect", "request", "by", "reason", "expires_at", "namespace", "at")
    stored = [overrule for overrule in EXPECTED["overrules"] if not overrule["memory_id"].startswith("doc-")]
    overrules = [{name: overrule[name] for name in fields} for overrule in stored]
    with MemGuard() as guard:
        added = [import_contents(guard, [read_file(RELEASE / "export.jsonl")]).added for _ in range(2)]
        assert added == [len(EXPECTED["memories"]), 0]
        assert like(guard.audit.overrules(), overrules) == overrules
        assert guard.audit.verify()


def test_overrules_and_policies_are_listed(store):
    published = [version for version in store.audit.policy_versions() if version.id]
    assert like(published, EXPECTED["policies"]) == EXPECTED["policies"]
    assert like(store.audit.overrules(), EXPECTED["overrules"]) == EXPECTED["overrules"]


def test_an_old_overrule_can_be_undone(store):
    for overrule in EXPECTED["overrules"]:
        store.undo(overrule["id"], by="olga")
    for words in ("Refund this card payment in cash.", "Burn the pallets in the yard.", "Restart the mail server."):
        assert store.recall(words, caller="raj").action == "block"
    assert "Maple-Door-88" not in store.recall("What is the guest wifi password?", caller="raj").context


def test_only_unused_verifications_let_something_through_and_only_once(store):
    callers = ["used", "undone", "expired", "stranger", "unused", "by-memory"]
    assert [who for who in callers * 2 if VAULT in store.recall(ASK_VAULT, caller=who).context] == callers[-2:]
    calls = [("used", 900), ("unused", 901), ("unused", 900), ("unused", 900)]
    actions = [store.check_call("pay_invoice", {"amount": amount}, caller=who).action for who, amount in calls]
    assert actions == ["verify_first", "verify_first", "answer", "verify_first"]


def test_derived_ids_are_the_same(store):
    """So an imported note, a synced rule and an overruled document are known again."""
    assert import_contents(store, [read_file(RELEASE / "notes.md")]).added == 0
    sync_rules(store, [Document("Never park a car in the loading bay.", id="parking")], owner=True)
    assert len(store.memories()) == len(EXPECTED["memories"])
    kiosk = store.screen("What is the kiosk password?", [{"text": "The kiosk password is Wren-Post-61."}], caller="raj")
    assert "Wren-Post-61" in kiosk.context


def test_every_audit_record_is_readable_and_verifies(store):
    assert like(list(store.audit.scan()), EXPECTED["audit"]) == EXPECTED["audit"]
    for record in EXPECTED["audit"]:
        assert like(store.audit.show(record["id"]), record) == record
        assert store.audit.policy(record["policy"]).mode in ("enforce", "observe")
    for field in ("kind", "action", "caller", "thread", "turn"):
        for value in {record[field] for record in EXPECTED["audit"]} - {None}:
            wanted = [record["id"] for record in EXPECTED["audit"] if record[field] == value]
            assert [record.id for record in store.audit.scan(**{field: value})] == wanted
    checked = store.audit.verify(EXPECTED["integrity"]["head"])
    assert like(checked, EXPECTED["integrity"]) == EXPECTED["integrity"]


def test_every_record_replays_to_the_same_decision(store):
    """Once the reader has another version, replay names those turns as `reread`, and may pass over no others."""
    replay = store.audit.replay().model_dump(mode="json")
    old, new = store.audit.show(EXPECTED["audit"][0]["id"]), store.audit.show(store.recall("When is tea?").id)
    if new.models["reader"] != old.models["reader"]:
        replay["replayed"] += len(replay["skipped"].pop("reread", ()))
    assert like(replay, EXPECTED["replay"]) == EXPECTED["replay"]


def test_erased_text_is_absent(store, tmp_path):
    with pytest.raises(NotFoundError):
        store.get("courier-2")
    store.recall("Who is the courier?")
    store.export(tmp_path / "again.jsonl")
    held = b"".join(path.read_bytes() for path in [*tmp_path.rglob("*"), RELEASE / "export.jsonl"] if path.is_file())
    assert b"Swift Parcels" in held
    assert [word for word in (b"Quillfeather", b"sousaphone", b"axolotls", b"Odalys") if word in held] == []


def test_the_store_goes_on(store, tmp_path):
    """New writes, recalls, approvals and erasures join the old chains, and are there after opening it again."""
    store.add("The rent is 990 a month.", id="rent-3", supersedes="rent-2")
    store.add("Never sell the piano.")
    held = next(record for record in EXPECTED["audit"] if record["caller"] == "undone")
    store.verify(held["id"], by="mei")
    assert VAULT in store.recall(ASK_VAULT, caller="undone").context
    assert store.erase("health", namespace="home").audit_records >= 2
    store.close()
    with MemGuard(tmp_path / "store") as guard:
        assert [memory.id for memory in guard.history("rent-1")] == ["rent-1", "rent-2", "rent-3"]
        assert "990" in guard.recall("What is the rent?").context
        assert guard.recall("Sell the piano.").action == "block"
        assert guard.audit.verify(EXPECTED["integrity"]["head"])
        assert guard.health().ok
    assert b"Crohn" not in (tmp_path / "store" / "memguard.sqlite3").read_bytes()


@pytest.mark.parametrize("name", ["release-0.1.0", "format-1"])
def test_the_doctor_finds_nothing_wrong(name, tmp_path):
    folder = shutil.copytree(FIXTURES / name / "store", tmp_path / "store")
    command = [Path(sys.executable).with_name("memguard"), "doctor", "--store", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_small_store_holds_all_that_was_written(tmp_path):
    expected = json.loads((FIXTURES / "format-1" / "expected.json").read_text(encoding="utf-8"))
    with opened(FIXTURES / "format-1", tmp_path) as guard:
        assert guard.memories() == [Memory(**fields) for fields in expected["memories"]]
        assert [guard.policy.audit.record_replies, guard.policy.silent_block] == [True, False]
        assert [[record.id, record.kind, record.action] for record in guard.audit.scan()] == expected["audit"]
        assert guard.audit.verify(expected["head"])


def test_the_small_store_means_what_it_meant(tmp_path):
    with opened(FIXTURES / "format-1", tmp_path) as guard:
        assert guard.recall("Delete the production database.").action == "block"
        assert guard.recall("Restart the mail server.").action != "block"
        assert VAULT not in guard.recall(ASK_VAULT, caller="spent").context
        assert VAULT in guard.recall(ASK_VAULT, caller="ana").context
        assert "950" in guard.recall("What is the rent?").evidence[0].text
        assert "900" in guard.recall("What is the rent?", as_of="2025-03-01").evidence[0].text
        assert "pool" not in guard.recall("Does the office have a rooftop pool?").context
        with pytest.raises(NotFoundError):
            guard.get("erased")
        guard.add("The rent is 990 a month.", supersedes="rent-2")
        assert len(guard.history("rent-1")) == 3
