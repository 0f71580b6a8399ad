"""From a path to text with Unix line ends, whichever way the file was saved."""

import re
from pathlib import Path

from memguard.decoding import decode
from memguard.importing.rows import MAX_FILE_MB, FileError, Place

_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive, such as an Excel or Word file; save it as CSV or plain text",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file; save it as CSV or plain text",
    b"%PDF-": "a PDF; save its text as a plain-text file",
    b"{\\rtf": "rich text (RTF); save it as plain text",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"SQLite format 3": "an SQLite database; give its own path, or for Chroma the folder that holds it",
}
_NAME_IT = "save it as UTF-8, or name its encoding with --encoding"


def read_text(path: Path, *, encoding: str | None = None, max_mb: int = MAX_FILE_MB) -> str:
    """The text of the file at `path`.

    Raises:
        FileError: It cannot be read, is larger than `max_mb`, or is not text in a recognisable encoding.
    """
    place, limit = Place(str(path)), max_mb * 1_000_000
    try:
        with path.open("rb") as file:
            # A pipe has no size to ask for, so the limit is on what is read.
            data = file.read(limit + 1)
    except OSError as error:
        raise FileError(place, f"cannot be read ({error.strerror}); check the path") from None
    if len(data) > limit:
        raise FileError(place, f"is larger than the limit of {max_mb} MB; split it, or raise --max-mb")
    for magic, kind in _NOT_TEXT.items():
        if data.startswith(magic):
            raise FileError(place, f"is {kind}")
    text = _decode_as(data, encoding, place) if encoding else decode(data)
    if text is None:
        raise FileError(place, f"is neither all UTF-8, UTF-16 nor Windows-1252; {_NAME_IT}")
    # Files joined with `cat` carry a byte-order mark in the middle, and DOS tools end one with Ctrl-Z.
    text = re.sub(r"\r{0,2}\n|\r", "\n", text).replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FileError(place.at(line), f"has a NUL byte, so it is not text; {_NAME_IT}")
    return text


def unfenced(text: str) -> str:
    """`text` without the Markdown fence that a chat model puts around a file. Lines keep their numbers."""
    match = re.fullmatch(r"(\s*)```\w*[ \t]*(\n.*\n)```\s*", text, re.DOTALL)
    return match[1] + match[2] if match else text


def _decode_as(data: bytes, encoding: str, place: Place) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise FileError(place, f"{encoding!r} is not an encoding; try one like cp1251 or shift_jis") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise FileError(place.at(line), f"is not valid {encoding}; {_NAME_IT}") from None
