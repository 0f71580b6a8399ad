"""Masks a wrapped document's metadata, where titles, summaries and neighbouring sentences repeat its text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from numbers import Number
from pathlib import PurePath
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

from memguard import Caller, MemGuard, Memory, Reading, limits
from memguard.gate.inputs import Range
from memguard.gate.text import MASK, inert, masked
from memguard.reading.patterns import certain_values, value_like_words

# Scripts that are written without spaces are compared two characters at a time.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W_{_UNSPACED}]{{3,}})")
_LONGEST_WORD = 40
_MOST_CACHED = 8_192
_readings: WeakKeyDictionary[MemGuard, dict[str, Reading]] = WeakKeyDictionary()
_PRINTS_WHOLE = (Number, date, time, timedelta, PurePath, UUID, bytes)


def lost_words(text: str, shown: str) -> frozenset[str]:
    """The words of a text that its rendering leaves out."""
    return frozenset({word for word, _ in _words(text)} - {word for word, _ in _words(shown)})


def identifiers(texts: Iterable[str]) -> re.Pattern[str] | None:
    """Finds the identifier-like words of withheld texts, in any case or punctuation."""
    written = {
        text[start:end]
        for text in texts
        for start, end in (*value_like_words(text, 0, len(text)), *((s.start, s.end) for s in certain_values(text)))
    }
    values = sorted({"".join(filter(str.isalnum, value))[:200] for value in written}, key=len, reverse=True)
    patterns = [r"[\W_]{0,3}".join(value) for value in values if len(value) >= 4]
    return re.compile("|".join(patterns), re.IGNORECASE) if patterns else None


def sensitive_ranges(guard: MemGuard, caller: Caller, key: str, value: str) -> list[Range]:
    """The parts of a metadata value that would be withheld from `caller` if they stood in a document's text."""
    # Out of context, the model takes any id, hash or path for a secret. The patterns judge those.
    prose = len(value.split()) > 1 or not value.isascii()
    if not value.strip() or (not prose and len(value) > _LONGEST_WORD):
        return []
    label = f"{key[:_LONGEST_WORD]}: ".replace("_", " ")
    if len(label + value) > limits.TEXT_CHARACTERS:
        return [(0, len(value))]
    ranges, access = [], guard.policy.sensitive
    # The key may explain the value ("diagnosis"), or distract from it.
    for lead in (label, "") if prose else (label,):
        note = Memory(text=(lead + value).encode(errors="replace").decode(), trust="tool")
        reading = _read(guard, note)
        if reading.unread and not lead:
            return [(0, len(value))]
        for span in reading.spans:
            credible = span.kind != "secret" or (prose and lead)
            if credible and span.end > len(lead) and not access.of(span.kind).is_open(note, caller):
                ranges.append((max(0, span.start - len(lead)), span.end - len(lead)))
    return ranges


def _read(guard: MemGuard, note: Memory) -> Reading:
    """Titles and authors recur in every search. The cache holds keyed digests and offsets, so no text to erase."""
    known, digest = _readings.setdefault(guard, {}), guard.document_id(note.text)
    if (reading := known.get(digest)) is None:
        [reading] = guard.preview([note])
        if len(known) >= _MOST_CACHED:
            known.clear()
        if not reading.unread:  # The model for its language may be there next time.
            known[digest] = reading
    return reading


def _words(text: str) -> list[tuple[str, tuple[int, int]]]:
    return [(m[m.lastindex or 0].casefold(), m.span(m.lastindex or 0)) for m in _WORD.finditer(text)]


@dataclass(frozen=True)
class MetadataMask:
    stored: Callable[[str], str]
    """Masks the values that the store withholds."""
    nearby: re.Pattern[str] | None
    """Finds the values withheld from any document of this turn."""
    lost: frozenset[str]
    """The words withheld from this document."""
    shapes: bool
    """Whether to mask what looks like a secret, though no text holds it."""
    sensitive: Callable[[str, str], list[Range]]
    """Reads a key and its value as a note, and gives the parts of the value to withhold."""

    def of(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        clean: dict[str, Any] = self.value(metadata)
        return clean

    def value(self, value: Any, key: str = "", within: tuple[int, ...] = ()) -> Any:
        if value is None or isinstance(value, bool | float):
            return value
        if len(within) > limits.METADATA_DEPTH or id(value) in within:
            return MASK
        within = (*within, id(value))
        if isinstance(value, Mapping):
            return {self._key(name): self.value(inner, str(name), within) for name, inner in value.items()}
        for kind in (list, tuple, set, frozenset):
            if isinstance(value, kind):
                return kind(self.value(inner, key, within) for inner in value)
        if self.lost and not isinstance(value, (str, *_PRINTS_WHOLE)):
            return MASK  # An object that cannot be read may hold the whole text.
        text = str(value)
        clean = self._text(text, key, read=isinstance(value, str) or not isinstance(value, _PRINTS_WHOLE))
        return value if clean == text else clean

    def _key(self, key: Any) -> Any:
        # Templates name keys, so an ordinary word stays even where the text lost it.
        if not isinstance(key, str):
            return key
        return self.stored(self.nearby.sub(MASK, key) if self.nearby else key)

    def _text(self, text: str, key: str, *, read: bool) -> str:
        ranges = [where for word, where in _words(text) if word in self.lost] if self.lost else []
        if read:
            ranges += self.sensitive(key, text)
        if self.nearby:
            ranges += [match.span() for match in self.nearby.finditer(text)]
        if self.shapes:
            label = f"{key}: "
            spans = certain_values(label + text)
            ranges += [(max(0, s.start - len(label)), s.end - len(label)) for s in spans if s.end > len(label)]
        clean = self._both(text, ranges) if ranges else self.stored(text)
        harmless = inert(clean)
        return clean if harmless == clean.strip() else harmless

    def _both(self, text: str, ranges: list[tuple[int, int]]) -> str:
        # One mask may cut a value that the other would have found whole.
        return masked(text, ranges) if self.stored(text) == text else MASK
