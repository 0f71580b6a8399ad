"""Finds a guarded value where another text repeats it, in any case, spacing, punctuation or escaping."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from memguard.index.entry import Entry
from memguard.index.statements import Statements
from memguard.reading.spelling import GAP, spellings
from memguard.reading.types import Span
from memguard.reading.value_shapes import looks_like_value, numbers_something

_PREFIX = 4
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
_Holders = dict[str, list[tuple[Entry, Span]]]
_NONE: _Holders = {}


class KnownValues:
    def __init__(self) -> None:
        self._by_prefix: dict[tuple[str, ...], _Holders] = {}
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
                self._by_prefix.setdefault(tuple(value[:_PREFIX]), {}).setdefault(value, []).append((entry, span))

    def find(self, text: str) -> Iterator[tuple[Entry, Span]]:
        """Each repeat, as the memory that guards the value and the range in `text`."""
        if self._by_prefix:
            yield from dict.fromkeys(repeat for spelling in spellings(text) for repeat in self._repeats(spelling))

    def _repeats(self, text: str) -> Iterator[tuple[Entry, Span]]:
        compact, places = _compact(text), None
        if self._by_prefix.keys().isdisjoint(_prefixes(compact)):
            return
        for at, prefix in enumerate(_prefixes(compact)):
            for value, holders in self._by_prefix.get(prefix, _NONE).items():
                if not compact.startswith(value, at):
                    continue
                places = places or _places(text)
                start, end = places[at], places[at + len(value) - 1] + 1
                if len(value) < _ANYWHERE and not _stands_alone(text, start, end):
                    continue
                if _YEAR.fullmatch(value) and not _is_code(text, start, end):
                    continue
                if numbers_something(text, start, end):
                    continue
                for entry, span in holders:
                    piece = len(value) == _PIECE and span.end - span.start >= 2 * _PIECE
                    low, high = _whole_run(text, start, end) if piece else (start, _past_gap(text, end))
                    yield entry, Span(start=low, end=high, kind=span.kind, by=span.by)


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


def _prefixes(compact: str) -> Iterator[tuple[str, ...]]:
    return zip(*[compact[start:] for start in range(_PREFIX)], strict=False)


def _compact(text: str) -> str:
    """The letters and digits of a text, folded."""
    if text.isascii():
        return text.encode().translate(None, _PUNCTUATION).decode().lower()
    return "".join(map(_folded, text))


def _places(text: str) -> list[int]:
    """Where each character of `_compact(text)` came from."""
    return [place for place, character in enumerate(text) for _ in _folded(character)]


@lru_cache(maxsize=8_192)
def _folded(character: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", character).casefold()))


def _is_distinctive(written: str, value: str) -> bool:
    """Masking a short plain word everywhere would cost more than it protects."""
    if len(value) < _PREFIX:
        return False
    return any(character.isdigit() for character in value) or len(value) >= (_ANYWHERE if written.isalpha() else 6)


def _stands_alone(text: str, start: int, end: int) -> bool:
    edges = ((text[start - 1 : start] if start else "", text[start]), (text[end : end + 1], text[end - 1]))
    if re.fullmatch(r"\D?\d\d?:\d\d|[$€£][\d,.]+", text[max(0, start - 1) : end]):
        return False  # 12:30 and $1,230 are not the code 1230.
    return not any(out.isascii() and out.isalnum() and out.isdigit() == inner.isdigit() for out, inner in edges)
