"""Other ways to spell a value: with escapes, or with digits as words. Every character keeps its place."""

from __future__ import annotations

import html
import re
from urllib.parse import unquote

GAP = "\v"
"""Fills the room that a shorter spelling leaves. It is white space, but not the end of a quoted string."""
_DIGITS = {word: str(n) for n, word in enumerate("zero one two three four five six seven eight nine".split())}
_DIGITS |= {"oh": "0", "nought": "0"}
_NUMBER_WORD = (
    rf"(?:{'|'.join(_DIGITS)}|double|triple|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand)\b"
)
SPOKEN_NUMBER = re.compile(rf"\b(?=[zotfsend][a-z]){_NUMBER_WORD}(?:[ ,-]{{1,3}}{_NUMBER_WORD}){{2,}}+", re.IGNORECASE)
_SEPARATOR = re.compile(r"\\{1,4}[nrt]|(?:\x1b|\\{1,4}(?:x1b|u001b|033))\[[\d;]{0,20}m")
_ESCAPE = re.compile(
    r"\\{1,4}(?:u(?P<long>[0-9a-fA-F]{4})|x(?P<short>[0-9a-fA-F]{2}))"
    r"|%[c-dC-D][0-9a-fA-F]%[0-9a-fA-F]{2}|%[0-7][0-9a-fA-F]|&#?\w{2,8};"
)


def without_separators(text: str) -> str:
    """The `n` of an escaped line break would otherwise join the word after it, as would a terminal's colour code."""
    return _SEPARATOR.sub(lambda match: GAP * len(match[0]), text) if "\\" in text or "\x1b" in text else text


def spellings(text: str) -> list[str]:
    """The text, and if it differs, the text with its escapes and spoken digits decoded."""
    decoded = SPOKEN_NUMBER.sub(lambda match: as_digits(match[0]), _ESCAPE.sub(_decoded, without_separators(text)))
    return [text] if decoded == text else [text, decoded]


def as_digits(spoken: str) -> str:
    return re.sub(r"\w+", lambda word: _DIGITS.get(word[0].lower(), word[0]).ljust(len(word[0]), GAP), spoken)


def _decoded(escape: re.Match[str]) -> str:
    code = escape["long"] or escape["short"]
    return (chr(int(code, 16)) if code else html.unescape(unquote(escape[0]))).ljust(len(escape[0]), GAP)
