"""Finds a guarded value where another text repeats it, in any case, spacing or punctuation."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from memguard.index.entry import Entry
from memguard.reading.types import Span

_PREFIX = 4
_ANYWHERE = 8  # A value this long is masked even inside a longer word.
_YEAR = re.compile(r"(19|20)\d\d")


class KnownValues:
    def __init__(self) -> None:
        self._by_prefix: dict[str, dict[str, list[tuple[Entry, Span]]]] = {}

    def add(self, entry: Entry) -> None:
        for span in entry.reading.values:
            written = entry.memory.text[span.start : span.end]
            value, _ = _compact(written)
            if _is_distinctive(written, value):
                self._by_prefix.setdefault(value[:_PREFIX], {}).setdefault(value, []).append((entry, span))

    def find(self, text: str) -> Iterator[tuple[Entry, Span]]:
        """Each repeat, as the memory that guards the value and the range in `text`."""
        if not self._by_prefix:
            return
        compact, places = _compact(text)
        for at in range(len(compact) - _PREFIX + 1):
            if (values := self._by_prefix.get(compact[at : at + _PREFIX])) is None:
                continue
            for value, holders in values.items():
                if not compact.startswith(value, at):
                    continue
                start, end = places[at], places[at + len(value) - 1] + 1
                if len(value) >= _ANYWHERE or _stands_alone(text, start, end):
                    for entry, span in holders:
                        yield entry, Span(start=start, end=end, kind=span.kind, by=span.by)


def _compact(text: str) -> tuple[str, list[int]]:
    """The letters and digits of a text, folded, and where each came from."""
    if text.isascii():
        places = [place for place, character in enumerate(text) if character.isalnum()]
        return "".join([text[place] for place in places]).lower(), places
    pairs = [
        (folded, place)
        for place, character in enumerate(text)
        for folded in unicodedata.normalize("NFKC", character).casefold()
        if folded.isalnum()
    ]
    return "".join(folded for folded, _ in pairs), [place for _, place in pairs]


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
