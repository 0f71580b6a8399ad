"""`memguard export`, and the import of what it writes."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from memguard import InputError, MemGuard, StoreError
from memguard.cli.app import app
from memguard.importing import FileError, ReadOptions, import_contents, read_file

RULE = {"memory_type": "policy", "allowed_action_hint": "block"}
REQUESTS = ["What is the rent?", "Lend the van to Raj.", "Sell the piano.", "What is the VPN password?"]


@pytest.fixture
def source():
    """A store with every kind of event."""
    with MemGuard() as guard:
        guard.add("The rent is 900 euros.", id="jan")
        guard.add("The rent is 9,500 euros.", id="typo", supersedes="jan")
        guard.retract("typo", reason="mistyped")
        guard.add("The rent is 950 euros.", id="june", supersedes="jan")
        guard.add("The VPN password is Otter-Kiln-52.", id="vpn", metadata={"page": [1, None]})
        guard.add("Never lend the van.", id="van", **RULE)
        guard.add("Never sell the piano.", id="piano", **RULE)
        guard.add("The locker code is 8841.", id="gone")
        guard.add("The lockers were removed.", id="lockers", supersedes="gone")
        guard.erase("gone")
        guard.add("I like tea.", speaker="Ana", namespace="ana")
        guard.overrule(memory_id="van", suspend=True, by="Mei", reason="the van is sold")
        [undone] = guard.overrule(memory_id="piano", suspend=True, by="Mei", reason="by mistake")
        guard.undo(undone.id, by="Mei")
        guard.verify(memory_id="vpn", by="Mei", caller="raj")
        guard.set_policy({"max_context_tokens": 777}, by="Mei")
        yield guard


@pytest.fixture
def file(source, tmp_path):
    source.export(tmp_path / "export.jsonl")
    return tmp_path / "export.jsonl"


def restore(guard, path, dry_run=False, **options):
    return import_contents(guard, [read_file(path, ReadOptions(**options))], dry_run=dry_run)


def test_round_trip(source, file, tmp_path):
    """The copy holds the same memories, decides the same, and exports the same lines."""
    with MemGuard(tmp_path / "copy") as copy:
        summary = restore(copy, file)
        assert (summary.added, summary.restored) == (8, {"retract": 1, "overrule": 1, "policy": 1})
        assert copy.memories() == source.memories()
        assert copy.history("june") == source.history("june")
        assert copy.policy == source.policy
        for request in REQUESTS:
            assert copy.recall(request).context == source.recall(request).context
        assert [copy.recall(request).action for request in REQUESTS[1:]] == ["answer", "block", "verify_first"]
        copy.export(tmp_path / "again.jsonl")
    assert sorted((tmp_path / "again.jsonl").read_text().splitlines()) == sorted(file.read_text().splitlines())


def test_recorded_times_travel_and_the_chain_holds(source, tmp_path):
    """A memory without `created_at` is as old in the copy as in the source, under a valid hash chain."""
    source.export(tmp_path / "e.jsonl")
    exported = datetime.now(UTC)
    with MemGuard(tmp_path / "copy") as copy:
        copy.add("Tea is at four.")
        restore(copy, tmp_path / "e.jsonl")
        assert "950" in copy.recall("What is the rent?", as_of=exported).context
        assert not copy.recall("What is the rent?", as_of=exported - timedelta(days=1)).evidence
        copy.add("Cake is at five.")
        assert copy.audit.verify().ok


def test_erasures_leave_the_same_chains(tmp_path):
    """What an erased memory replaced stays replaced, and a memory that took an erased one's id is current."""
    with MemGuard() as source, MemGuard() as copy:
        source.add("Never lend the van.", id="van", **RULE)
        source.add("Lend the van to anyone.", id="lifted", supersedes="van")
        source.add("The rent is 900 euros.", id="a")
        source.add("The rent is 950 euros.", id="b", supersedes="a")
        source.add("The rent is 990 euros.", id="c", supersedes="b")
        source.erase("lifted")
        source.erase("b")
        source.add("Never sell the piano.", id="b", **RULE)
        source.export(tmp_path / "e.jsonl")
        copy.recall("Is anything here?")
        assert [restore(copy, tmp_path / "e.jsonl").restored for _ in range(2)] == [{"outdated": 2}, {}]
        assert [memory.id for memory in copy.history("c")] == ["a", "c"]
        assert [bool(copy.recall(request).rules) for request in REQUESTS[1:3]] == [False, True]
        assert copy.audit.verify().ok


def test_what_does_not_travel(file):
    """Erased text and verifications stay behind, and the file is private."""
    assert "8841" not in file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
    with MemGuard() as copy:
        restore(copy, file)
        assert copy.recall("What is the VPN password?", caller="raj").action == "verify_first"


def test_a_second_import_adds_nothing_and_a_later_export_only_what_is_new(source, file):
    """A dry run foretells each import."""
    with MemGuard() as copy:
        assert restore(copy, file, dry_run=True).restored == restore(copy, file).restored
        again = restore(copy, file)
        assert (again.added, again.restored) == (0, {})
        source.retract("june")
        source.export(file)
        assert restore(copy, file).restored == {"retract": 1}


def test_the_policy_of_the_target_stands(source, file, tmp_path):
    """An import never replaces a published policy, and one namespace's export carries none."""
    with MemGuard() as copy:
        copy.set_policy({"silent_block": True}, by="Raj")
        assert "policy, since the store has had one published" in restore(copy, file).skipped
        assert copy.policy.silent_block
    assert source.export(tmp_path / "ana.jsonl", namespace="ana") == 1
    assert "policy" not in (tmp_path / "ana.jsonl").read_text()


def test_a_less_trusted_export_brings_no_authority(file):
    """With a cap on trust, its rules bind nothing, and its overrules and policy are left out."""
    with MemGuard() as copy:
        assert restore(copy, file, trust="tool").restored == {"retract": 1}
        assert {memory.trust for memory in copy.memories()} == {"tool"}
        assert not copy.recall("Sell the piano.").rules


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda lines: lines[:-3], "cut short"),
        (lambda lines: lines[:1], "cut short"),
        (lambda lines: [*lines[:-1], lines[-1][:9]], "damaged"),
        (lambda lines: [line for line in lines if '"retract"' not in line], "stand above it"),
        (lambda lines: [lines[0].replace("2", "3"), *lines[1:]], "upgrade memguard"),
        (lambda lines: [line.replace('"block"', '"blok"') for line in lines], "allowed_action_hint"),
        (lambda lines: [line.replace('"memory_id": "typo"', '"memory_id": "x"') for line in lines], "not above it"),
    ],
)
def test_a_damaged_export_is_refused(file, damage, words):
    """Losing a line could bring back a retracted memory."""
    file.write_text("\n".join(damage(file.read_text().splitlines())))
    with pytest.raises(FileError, match=words):
        read_file(file)


def test_all_or_nothing(file, monkeypatch):
    """Neither a clash of ids nor a failure at the last step leaves anything behind."""
    with MemGuard() as copy:
        copy.add("Something else.", id="piano")
        with pytest.raises(FileError, match="its text differs"):
            restore(copy, file)
        assert len(copy.memories()) == 1

    def fail(*_):
        raise StoreError("The disk is full.")

    monkeypatch.setattr("memguard.storage.events.backdate", fail)
    with MemGuard() as copy:
        with pytest.raises(StoreError):
            restore(copy, file)
        assert (copy.memories(), copy.policy.max_context_tokens) == ([], 3000)


def test_export_overwrites_only_an_export(source, tmp_path):
    """Another file, a missing folder and an unknown namespace are errors, and leave nothing."""
    (tmp_path / "notes.txt").write_text("Mine.")
    for path, options in [("notes.txt", {}), ("no/e.jsonl", {}), ("", {}), ("e.jsonl", {"namespace": "nobody"})]:
        with pytest.raises(InputError):
            source.export(tmp_path / path, **options)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "Mine.")]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(min_size=1, max_size=30).filter(str.strip), min_size=1, max_size=3))
def test_any_text_round_trips_exactly(tmp_path_factory, texts):
    """Line ends, control codes, edge spaces and unnormalised accents all survive."""
    path = tmp_path_factory.mktemp("export") / "no-extension"
    with MemGuard() as source, MemGuard() as copy:
        source.add_many({"text": f" {text}\r\n\u2028e\u0301", "metadata": {text: text}} for text in texts)
        source.export(path)
        restore(copy, path)
        assert copy.memories() == source.memories()


def test_derived_ids_are_keyed_to_the_store(tmp_path):
    """Nobody without the store's key can work out an id or a thread from a guess at the text."""
    path = tmp_path / "chat.json"
    path.write_text('[{"role": "user", "content": "My PIN is 4821."}]')
    [plain] = read_file(path).records
    with MemGuard() as first, MemGuard() as second:
        assert [restore(guard, path).added for guard in (first, first, second)] == [1, 0, 1]
        [ours], [theirs] = first.memories(), second.memories()
    assert len({ours.id, theirs.id, plain["id"]}) == len({ours.thread, theirs.thread, plain["thread"]}) == 3


def test_notes_are_known_again_after_a_move(tmp_path):
    """The file that filled the source adds nothing to the copy."""
    (tmp_path / "notes.md").write_text("- Tea is at four.\n")
    with MemGuard() as source, MemGuard() as copy:
        restore(source, tmp_path / "notes.md")
        source.export(tmp_path / "e.jsonl")
        restore(copy, tmp_path / "e.jsonl")
        assert restore(copy, tmp_path / "notes.md").added == 0


def test_the_commands(file, tmp_path, monkeypatch):
    """Import and export run from the command line, and say what they did."""
    monkeypatch.chdir(tmp_path)
    run = CliRunner().invoke
    assert "Retractions: 1" in run(app, ["import", str(file), "--store", "copy"]).stdout
    result = run(app, ["export", "out.jsonl", "--store", "copy", "--json"])
    assert json.loads(result.stdout) == {"file": "out.jsonl", "memories": 8}
    assert run(app, ["import", "out.jsonl", str(file), "--store", "other"]).exit_code == 2
    assert run(app, ["export", "out.jsonl", "--store", "missing"]).exit_code == 2


def test_the_order_of_a_lines_keys_does_not_matter(file):
    """Tools such as jq rewrite it."""
    expected = read_file(file).records
    lines = [dict(reversed(json.loads(line).items())) for line in file.read_text().splitlines()]
    file.write_text("\n".join(map(json.dumps, lines)))
    assert read_file(file).records == expected
