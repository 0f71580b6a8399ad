"""Finds a guarded value where another text repeats it, in any case, spacing or punctuation."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from memguard.index.entry import Entry
from memguard.reading.types import Span

_PREFIX = 4
_ANYWHERE = 8  # A value this long is masked even inside a longer word.
_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())
_YEAR = re.compile(r"(19|20)\d\d")
_Holders = dict[str, list[tuple[Entry, Span]]]
_NONE: _Holders = {}


class KnownValues:
    def __init__(self) -> None:
        self._by_prefix: dict[tuple[str, ...], _Holders] = {}

    def add(self, entry: Entry) -> None:
        for span in entry.reading.values:
            written = entry.memory.text[span.start : span.end]
            value = _compact(written)
            if _is_distinctive(written, value):
                self._by_prefix.setdefault(tuple(value[:_PREFIX]), {}).setdefault(value, []).append((entry, span))

    def find(self, text: str) -> Iterator[tuple[Entry, Span]]:
        """Each repeat, as the memory that guards the value and the range in `text`."""
        if not self._by_prefix:
            return
        compact, places = _compact(text), None
        if self._by_prefix.keys().isdisjoint(_prefixes(compact)):
            return
        for at, prefix in enumerate(_prefixes(compact)):
            for value, holders in self._by_prefix.get(prefix, _NONE).items():
                if not compact.startswith(value, at):
                    continue
                places = places or _places(text)
                start, end = places[at], places[at + len(value) - 1] + 1
                if len(value) >= _ANYWHERE or _stands_alone(text, start, end):
                    for entry, span in holders:
                        yield entry, Span(start=start, end=end, kind=span.kind, by=span.by)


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
    """Masking a year or a short plain word everywhere would cost more than it protects."""
    if len(value) < _PREFIX or _YEAR.fullmatch(value):
        return False
    return any(character.isdigit() for character in value) or len(value) >= (_ANYWHERE if written.isalpha() else 6)


def _stands_alone(text: str, start: int, end: int) -> bool:
    edges = ((text[start - 1 : start] if start else "", text[start]), (text[end : end + 1], text[end - 1]))
    if re.fullmatch(r"\D?\d\d?:\d\d|[$€£][\d,.]+", text[max(0, start - 1) : end]):
        return False  # 12:30 and $1,230 are not the code 1230.
    return not any(out.isascii() and out.isalnum() and out.isdigit() == inner.isdigit() for out, inner in edges)
