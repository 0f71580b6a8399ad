"""Finds a guarded value where another text repeats it, in any case, spacing, punctuation or escaping."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from memguard.index.entry import Entry
from memguard.index.guarded import Guarded
from memguard.index.matcher import Matcher
from memguard.index.statements import Statements
from memguard.reading.spelling import GAP, spellings
from memguard.reading.types import Span
from memguard.reading.value_shapes import looks_like_value, numbers_something

_SHORTEST = 4
_ANYWHERE = 8  # A value this long is masked even inside a longer word.
_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())
_YEAR = re.compile(r"(19|20)\d\d")
_USED_AS_CODE = re.compile(
    r"\b(?:(?:pass)?codes?|password|pin|combination|combo|digits|keypad|panel|alarm|enter|typ|key|punch|dial|press|tap"
    r"|use|try|(?:dis)?arm|(?:un|pad)?lock|open)(?:e?s|e|e?d|ing)?\b",
    re.IGNORECASE,
)
_DATED = re.compile(
    r"(?:\b(?:(?<!key )(?<!type )(?<!punch )(?<!tap )(?<!put )in|since|of|from|until|by|before|after|during|year|early"
    r"|late|the|our|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?: \d\d?,?)?) |\d[-/.])$",
    re.IGNORECASE,
)
_KEY = re.compile(r"[\w+/=-]{48,}", re.ASCII)
_REST_OF_KEY = re.compile(r"[\w+/=-]{0,64}", re.ASCII)
_PIECE = 24
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


class KnownValues:
    def __init__(self) -> None:
        self._matcher = Matcher()
        self._guarded: dict[str, dict[tuple[str, str, bool], Guarded]] = {}
        """By value, and then by its kind, by what found it, and by whether it is a piece of a longer key."""
        self.statements = Statements()

    def add(self, entry: Entry) -> None:
        self.statements.add(entry)
        text = entry.memory.text
        for span in entry.reading.values:
            written = text[span.start : span.end]
            a_date = _YEAR.fullmatch(written) and span.by != "pattern" and not _is_code(text, span.start, span.end)
            if a_date or span.kind == "health":  # An illness is private only beside a name.
                continue
            for value in {form for spelling in spellings(written) for form in _forms(spelling, span)}:
                if value not in self._guarded:
                    self._guarded[value] = {}
                    self._matcher.add(value)
                piece = len(value) == _PIECE and len(written) >= 2 * _PIECE
                self._guarded[value].setdefault((span.kind, span.by, piece), Guarded(span)).held_by(entry)

    def find(self, text: str) -> Iterator[tuple[Guarded, Span]]:
        """Each repeat, as the value and the range in `text`."""
        if self._guarded:
            repeats = dict.fromkeys(repeat for spelling in spellings(text) for repeat in self._repeats(spelling))
            yield from ((guarded, guarded.at(start, end)) for guarded, start, end in repeats)

    def _repeats(self, text: str) -> Iterator[tuple[Guarded, int, int]]:
        ends: list[int] = []
        for value, at in self._matcher.find(_compact(text)):
            ends = ends or _ends(text)
            start, end = bisect_right(ends, at), bisect_left(ends, at + len(value)) + 1
            if len(value) < _ANYWHERE and not _stands_alone(text, start, end):
                continue
            if _YEAR.fullmatch(value) and not _is_code(text, start, end):
                continue
            if numbers_something(text, start, end):
                continue
            for (_, _, piece), guarded in self._guarded[value].items():
                low, high = _whole_run(text, start, end) if piece else (start, _past_gap(text, end))
                yield guarded, low, high


def _forms(written: str, span: Span) -> Iterator[str]:
    """The value, and the parts of a key or a passphrase that would give much of it away."""
    forms = [written]
    if span.kind == "secret" and "://" not in written:
        for key in map(_compact, filter(looks_like_value, (run.lstrip("/") for run in _KEY.findall(written)))):
            yield from (key[at : at + _PIECE] for at in range(0, len(key) - _PIECE + 1, _PIECE))
    words = written.split(" ", 32)
    if span.kind == "secret" and span.by == "pattern" and any(map(str.isalpha, words)) and "\n" not in written:
        # The end of a passphrase is a guess, so a repeat may stop sooner.
        least = 1 if looks_like_value(words[0]) else 3
        forms += (" ".join(words[:count]) for count in range(least, len(words)))
    yield from (value for form in forms if _is_distinctive(form, value := _compact(form)))


def _past_gap(text: str, end: int) -> int:
    """The rest of an escape or a spoken digit that the value ends in."""
    tail = text[end : end + 10]
    return end + len(tail) - len(tail.lstrip(GAP))


def _whole_run(text: str, start: int, end: int) -> tuple[int, int]:
    before, after = _REST_OF_KEY.match(text[max(0, start - 64) : start][::-1]), _REST_OF_KEY.match(text, end)
    return start - (before.end() if before else 0), after.end() if after else end


def _is_code(text: str, start: int, end: int) -> bool:
    """Whether four digits that could be a year stand alone, or are used as a code and not as a date."""
    before = re.split(r"[.!?] ", text[max(0, start - 60) : start])[-1]
    after = re.split(r"[.!?] ", text[end : end + 60])[0]
    if _DATED.search(before) or re.match(r"[-/.]\d", after):
        return False
    return bool(_USED_AS_CODE.search(f"{before} {after}")) or not _compact(before + after)


def _compact(text: str) -> str:
    """The letters and digits of a text, folded."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: "".join(map(_folded, run[0])), text)
    return text.encode().translate(None, _PUNCTUATION).lower().decode()


def _ends(text: str) -> list[int]:
    """For each character, where what it became ends in `_compact(text)`."""
    return list(accumulate(map(len, map(_folded, text))))


@lru_cache(maxsize=8_192)
def _folded(character: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", character).casefold()))


def _is_distinctive(written: str, value: str) -> bool:
    """Masking a short plain word everywhere would cost more than it protects."""
    if len(value) < _SHORTEST:
        return False
    return any(character.isdigit() for character in value) or len(value) >= (_ANYWHERE if written.isalpha() else 6)


def _stands_alone(text: str, start: int, end: int) -> bool:
    edges = ((text[start - 1 : start] if start else "", text[start]), (text[end : end + 1], text[end - 1]))
    if re.fullmatch(r"\D?\d\d?:\d\d|[$€£][\d,.]+", text[max(0, start - 1) : end]):
        return False  # 12:30 and $1,230 are not the code 1230.
    return not any(out.isascii() and out.isalnum() and out.isdigit() == inner.isdigit() for out, inner in edges)
