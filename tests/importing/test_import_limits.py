"""A file of too many records is refused before any of them is read."""

import json

import pytest

from memguard import InputError, limits
from memguard.importing import files, read_file, read_folder, tables

SHAPES = {
    "notes.txt": lambda notes: "\n".join(notes),
    "notes.md": lambda notes: "".join(f"- {note}\n\n" for note in notes),
    "notes.jsonl": lambda notes: "\n".join(json.dumps({"text": note}) for note in notes),
    "notes.json": lambda notes: json.dumps([{"text": note} for note in notes]),
    "envelope.json": lambda notes: json.dumps({"memories": [{"text": note} for note in notes]}, indent=1),
    "notes.csv": lambda notes: "id;text\n" + "".join(f'{n};"{note}\nMore."\n' for n, note in enumerate(notes)),
    "notes.yaml": lambda notes: "".join(f"- text: {note}\n  retrieval_terms:\n  - a\n  - b\n" for note in notes),
}


def write(path, count, first=0):
    path.write_text(SHAPES[path.name]([f"Note {first + n}." for n in range(count)]))
    return path


@pytest.mark.parametrize("name", SHAPES)
def test_one_record_too_many_is_refused_unparsed(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "BATCH_RECORDS", 20)
    assert len(read_file(write(tmp_path / name, 20)).entries) == 20
    for parser in ("parse_notes", "parse_json", "parse_yaml"):
        monkeypatch.delattr(files, parser)
    monkeypatch.delattr(tables, "by_column")
    with pytest.raises(InputError, match=rf"{name}: has more than 20 .*split it"):
        read_file(write(tmp_path / name, 21))


def test_the_limit_is_250_000(tmp_path):
    with pytest.raises(InputError, match="more than 250,000 lines"):
        read_file(write(tmp_path / "notes.txt", 250_001))


def test_the_files_of_a_folder_count_together(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_RECORDS", 20)
    write(tmp_path / "notes.txt", 11)
    write(tmp_path / "notes.json", 10, first=11)
    with pytest.raises(InputError, match="more than 20 records"):
        read_folder(tmp_path)
