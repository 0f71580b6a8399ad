"""`memguard import`, from the command line to the store."""

import inspect
import json
import typing

import pytest
from typer.testing import CliRunner

from memguard import MemGuard
from memguard.cli import progress
from memguard.cli.app import app
from memguard.cli.importing import import_command
from memguard.importing import FileError, ReadOptions, import_contents, read_file

TABLE = """\
id,text,memory_type,allowed_action_hint
van,Never lend the van.,policy,block
vpn,The VPN password is Otter-Kiln-52.,,
,Tea is at four.,,
,Tea is at four.,,
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in a folder that holds notes.csv."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.csv").write_text(TABLE)
    return lambda *args: CliRunner().invoke(app, ["import", *args, "--store", "store"])


def stored(namespace=None):
    with MemGuard("store") as guard:
        return [memory.text for memory in guard.memories(namespace)]


def test_import_twice(run):
    """The summary names rules and secrets without their text, and a second run adds nothing."""
    assert run("notes.csv").stdout.splitlines() == [
        "Added 3 memories; 0 already in the store.",
        "Skipped (repeat): 1",
        "Read as rules: 1",
        "  notes.csv, line 2: block (van)",
        "Read as sensitive: 1",
        "  notes.csv, line 3: secret (vpn)",
    ]
    assert run("notes.csv").stdout.startswith("Added 0 memories; 3 already in the store.")
    assert stored() == ["Never lend the van.", "The VPN password is Otter-Kiln-52.", "Tea is at four."]


def test_dry_run(run, tmp_path):
    """A dry run makes no store, and its summary is the real one's."""
    dry = json.loads(run("notes.csv", "--dry-run", "--json").stdout)
    assert not (tmp_path / "store").exists()
    assert json.loads(run("notes.csv", "--json").stdout) == {**dry, "dry_run": False}
    (tmp_path / "more.txt").write_text("Tea is at four.\nCake is at five.\n")
    assert run("more.txt", "--dry-run").stdout.startswith("Would add 1 memory; 1 already")
    assert len(stored()) == 3


def test_namespaces(run):
    """The same file can go into two namespaces."""
    run("notes.csv", "--namespace", "ana")
    run("notes.csv", "--namespace", "raj")
    assert (len(stored("ana")), len(stored("raj")), stored("default")) == (3, 3, [])


def test_one_bad_file_imports_nothing(run, tmp_path):
    """A fault in the second file keeps the first out, and leaves no store."""
    (tmp_path / "bad.csv").write_text("text,created_at\nOne.,01/02/2024\n")
    assert run("notes.csv", "bad.csv").exit_code != 0
    assert run("notes.csv", "--map", "note").exit_code != 0
    assert not (tmp_path / "store").exists()
    assert run("notes.csv", "bad.csv", "--date-order", "dmy").exit_code == 0


def test_ids_stay_text(run, tmp_path):
    """Markup and control codes in an id are printed as characters."""
    record = {"id": "[red]x\x9b2J", "text": "The VPN password is Otter-Kiln-52."}
    (tmp_path / "odd.json").write_text(json.dumps(record))
    assert "\x9b" not in run("odd.json").output
    (tmp_path / "odd.json").write_text(json.dumps({**record, "id": "[red]x"}))
    assert "([red]x)" in run("odd.json").stdout


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"id": "tea", "text": "Tea is at five."}, "its text differs"),
        ({"id": "tea", "text": "Tea is at four.", "status": "archived"}, "its status differs"),
        ({"text": "Tea is at five.", "supersedes": "coffee"}, "no other memory"),
        ({"text": "Tea is at five.", "supersedes": "tea", "trust": "tool"}, "with owner trust"),
    ],
)
def test_conflicts_with_the_store(tmp_path, record, words):
    """A change to a stored memory is neither applied nor dropped in silence."""
    path = tmp_path / "m.jsonl"
    path.write_text('{"text": "Cake is at six."}\n' + json.dumps(record))
    with MemGuard() as guard:
        guard.add("Tea is at four.", id="tea")
        with pytest.raises(FileError, match=f"line 2: .*{words}"):
            import_contents(guard, [read_file(path)])
        assert len(guard.memories()) == 1


def test_a_retracted_memory_stays_retracted(tmp_path):
    """Importing again does not bring back what the owner withdrew."""
    path = tmp_path / "m.json"
    path.write_text('{"id": "tea", "text": "Tea is at four."}')
    steps = []
    with MemGuard() as guard:
        import_contents(guard, [read_file(path)], progress=lambda *step: steps.append(step))
        guard.retract("tea")
        assert import_contents(guard, [read_file(path)]).added == 0
        assert "four" not in guard.recall("When is tea?").context
    assert steps == [(0, 1), (1, 1)]


def test_progress_in_a_log(monkeypatch, capsys):
    """Without a terminal, progress is plain lines on standard error."""
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    with progress.progress_bar("Importing") as update:
        update(512, 2000)
    assert capsys.readouterr() == ("", "Importing: 512 of 2000\n")


def test_the_command_offers_what_the_readers_take():
    """The command repeats these so that --help stays fast, and they must not drift."""
    command, options = typing.get_type_hints(import_command), typing.get_type_hints(ReadOptions)
    assert [command[name] for name in ("file_format", "trust", "date_order")] == [
        options[name] for name in ("format", "trust", "date_order")
    ]
    assert inspect.signature(import_command).parameters["max_mb"].default == ReadOptions().max_mb
