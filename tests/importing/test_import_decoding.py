"""Files are read whichever way they were saved, or refused with the reason."""

import codecs

import pytest

from memguard.importing import FileError, read_file

NOTE = "Zoë’s café charges €3."


@pytest.mark.parametrize(
    "saved",
    [
        NOTE.encode("utf-8-sig"),
        NOTE.encode("utf-16"),
        codecs.BOM_UTF16_BE + NOTE.encode("utf-16-be"),
        NOTE.encode("utf-16-le"),
        NOTE.encode("utf-16-be"),
        NOTE.encode("utf-32"),
        NOTE.encode("cp1252"),
        NOTE.encode() + b"\r\n\x1a",
        NOTE.replace("é", "e\u0301").encode(),
    ],
)
def test_encodings(texts, saved):
    """Every common encoding gives the same text."""
    assert texts("notes.txt", saved) == [NOTE]


@pytest.mark.parametrize(
    ("note", "encoding"),
    [("Café", "cp1252"), ("Order €120 of catering", "utf-8"), ("The café uses encoding: cp1252", "utf-8")],
)
def test_short_notes_are_not_taken_for_another_encoding(texts, note, encoding):
    assert texts("notes.txt", note.encode(encoding)) == [note]


def test_other_scripts_need_their_encoding_named(texts, refusal):
    """Cyrillic is not garbled into Windows-1252."""
    saved = "Hello.\nПривет всем.".encode("cp1251")
    assert "--encoding" in refusal("notes.txt", saved)[1]
    assert texts("notes.txt", saved, encoding="cp1251") == ["Hello.", "Привет всем."]


@pytest.mark.parametrize(
    ("saved", "options", "line", "words"),
    [
        ("café\n".encode() + "café".encode("cp1252"), {}, None, "neither all UTF-8"),
        (b"PK\x03\x04rest", {}, None, "Excel"),
        (b"a long enough first line\nand\0more", {}, 2, "NUL"),
        (b"one\ntwo \xff", {"encoding": "utf-8"}, 2, "not valid utf-8"),
        (b"one", {"encoding": "klingon"}, None, "not an encoding"),
        (b"x" * 1_000_001, {"max_mb": 1}, None, "limit of 1 MB"),
        (b" \n", {}, None, "holds no memories"),
    ],
    ids=range(7),
)
def test_refusals(refusal, saved, options, line, words):
    """What cannot be read as text is refused, with its line where it has one."""
    found, cause = refusal("notes.txt", saved, **options)
    assert found == line
    assert words in cause


def test_missing_file(tmp_path):
    """A wrong path is an input error that names it."""
    with pytest.raises(FileError, match=r"nowhere\.csv: cannot be read \(No such file"):
        read_file(tmp_path / "nowhere.csv")


def test_unknown_extension(texts, refusal):
    """The format is asked for, not guessed."""
    assert "--format" in refusal("dump.bak", '["Tea is at four."]')[1]
    assert texts("dump.bak", '["Tea is at four."]', format="json") == ["Tea is at four."]


def test_records_saved_as_txt_keep_their_labels(read):
    """Excel's tab-separated text and Notepad's JSON are not read as notes."""
    assert read("a.txt", "text\tstatus\nOld.\tarchived\n".encode("utf-16"))[0]["status"] == "archived"
    assert read("b.txt", '[{"text": "Old.", "status": "archived"}]')[0]["status"] == "archived"


def test_pasted_files(read):
    """A chat model's fence, a terminal's colours and a keyword's stray period change nothing."""
    record = r'{"text": "\u001b[1mNever lend the van.\u001b[0m", "memory_type": "\uff30olicy."}'
    pasted = f"```json\n{record}\n```\n"
    assert read("a.json", pasted) == read("b.csv", "text,memory_type\nNever lend the van.,policy")


def test_chat_ids_ignore_how_accents_are_encoded(read):
    """A transcript saved on another system is the same transcript."""
    chat = '[{"role": "user", "content": "Café?"}, {"role": "assistant", "content": "Yes."}]'
    assert read("a.json", chat) == read("b.json", chat.replace("é", "e\u0301"))
