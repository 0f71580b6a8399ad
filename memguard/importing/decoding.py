"""From a path to text with Unix line ends, whichever way the file was saved."""

import codecs
import re
from pathlib import Path

from memguard.importing.rows import MAX_FILE_MB, FileError, Place

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive, such as an Excel or Word file; save it as CSV or plain text",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file; save it as CSV or plain text",
    b"%PDF-": "a PDF; save its text as a plain-text file",
    b"{\\rtf": "rich text (RTF); save it as plain text",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"SQLite format 3": "an SQLite database; for Chroma, give the folder that holds it",
}
# Western text has an accent here and there. Long runs of high bytes mean Cyrillic, Greek or CJK.
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{5}")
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
    text = _decode(data, encoding or _encoding_of(data, place), place)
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


def _encoding_of(data: bytes, place: Place) -> str:
    for mark, name in _MARKS:
        if data.startswith(mark):
            return name
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > len(data[:4096]) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError as error:
        # Part of it being valid UTF-8 means damage, or two files joined: either reading garbles some text.
        if _OTHER_SCRIPT.search(data) or not data.decode("utf-8", "ignore").isascii():
            line = data.count(b"\n", 0, error.start) + 1
            raise FileError(place.at(line), f"is neither all UTF-8 nor Windows-1252; {_NAME_IT}") from None
        return "cp1252"
    return "utf-8"


def _decode(data: bytes, encoding: str, place: Place) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise FileError(place, f"{encoding!r} is not an encoding; try one like cp1251 or shift_jis") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise FileError(place.at(line), f"is not valid {encoding}; {_NAME_IT}") from None
