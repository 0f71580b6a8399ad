"""Turns a JSON value into a memory's text, and carries the gate's masks from that text back into the value."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from memguard.gate.inputs import Range
from memguard.memory import Memory
from memguard.reading.patterns import certain_values
from memguard.reading.reader import Reader
from memguard.results import as_words, is_handle, readable

Value = dict[str, Any]
_BODIES = ("content", "text")  # These names say nothing of what the field holds.
_NAMES_A_VALUE = ("name", "key", "label", "field")
_LINE = re.compile(r"[^\n]+")
# A tool's result leaves these unread, but in a memory they are short notes, email addresses and short codes.
_TELLING_FIELD = re.compile(r"[^\n @]*[ @][^\n]*|\d{3}")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+\.) +[^\W\d_]+ \w")
_SHORT = 1_000  # Characters. A longer text is read a sentence at a time, so its fields do not colour each other.
_KEY = 0
_NO_TEXT = "(no text)"


class Piece(NamedTuple):
    """A part of one field, and its place in the memory's text. Fields are numbered as `rewritten` visits them."""

    field: int
    start: int
    end: int
    at: int


class _Excerpt(NamedTuple):
    field: int
    start: int
    lead: str
    text: str


def rewritten(key: str, value: Value, rewrite: Callable[[int, str, str], str]) -> tuple[str, Value]:
    """Calls `rewrite` with the number, name and text of the key, and of every name, text and number in the value."""
    numbers = count()

    def walk(inner: Any, name: str) -> Any:
        if isinstance(inner, list):
            return [walk(item, name) for item in inner]
        if isinstance(inner, dict):
            label = next((inner[own] for own in _NAMES_A_VALUE if isinstance(inner.get(own), str)), "value")
            changed: Value = {}
            for own, item in inner.items():
                shown = walk(own, "")
                while shown in changed:  # Two masked names must not become one.
                    shown += " "
                changed[shown] = walk(item, label if own == "value" else own)
            return changed
        if inner is None or isinstance(inner, bool):
            return inner
        new = rewrite(next(numbers), name, text := str(inner))
        return inner if new == text else new

    return walk(key, "id"), walk(value, "")


def as_text(key: str, value: Value, reader: Reader) -> tuple[str, list[Piece]]:
    """The sentences, named fields and lines with a secret. The reader would take ids and code for secrets."""
    fields: list[list[_Excerpt]] = []

    def collect(number: int, name: str, text: str) -> str:
        fields.append(list(_excerpts(number, name, text)))
        return text

    rewritten(key, value, collect)
    return _joined(_without_bystanders([field for field in fields if field], reader))


def ranges_by_field(pieces: Iterable[Piece], ranges: Sequence[Range]) -> dict[int, list[Range]]:
    """Where `ranges` of the memory's text lie in its fields."""
    found: dict[int, list[Range]] = defaultdict(list)
    for field, start, end, at in pieces:
        moved = ((max(start, low - at + start), min(end, high - at + start)) for low, high in ranges)
        found[field] += [(low, high) for low, high in moved if low < high]
    return found


def _excerpts(number: int, name: str, text: str) -> Iterator[_Excerpt]:
    lead = f"{as_words(name)}: " if name else ""
    named, shift = lead + text, len(lead)
    worth_reading = bytearray(len(named))
    for start, end, _ in readable(named):
        worth_reading[start:end] = b"\1" * (end - start)
    for span in certain_values(named):
        if not is_handle(named, span):
            start = named.rfind("\n", 0, span.start)
            # A value that has a line to itself is known by the line above.
            start = span.start if named[start + 1 : span.start].strip(" \t\"'`") else max(0, start - 1)
            worth_reading[start : span.end] = b"\1" * (span.end - start)
    whole = bool(name) and number != _KEY and bool(_TELLING_FIELD.fullmatch(text.strip()))
    runs: list[Range] = []
    adjoins = False
    for line in _LINE.finditer(text):
        if (
            taken := whole
            or bool(_BULLET.match(line[0]))
            or 1 in worth_reading[shift + line.start() : shift + line.end()]
        ):
            runs.append((runs.pop()[0] if adjoins else line.start(), line.end()))
        adjoins = taken
    for start, end in runs:
        yield _Excerpt(number, start, "" if start or name in _BODIES else lead, text[start:end])


def _joined(fields: Iterable[Sequence[_Excerpt]]) -> tuple[str, list[Piece]]:
    lines, pieces, at = [], [], 0
    for field, start, lead, text in (excerpt for own in fields for excerpt in own):
        pieces.append(Piece(field, start, start + len(text), at + len(lead)))
        lines.append(lead + text)
        at += len(lines[-1]) + 1
    return "\n".join(lines) if any(map(str.strip, lines)) else _NO_TEXT, pieces


def _without_bystanders(fields: list[list[_Excerpt]], reader: Reader) -> list[list[_Excerpt]]:
    """A short text is read as one thought, so a password would get the harmless fields beside it masked too."""

    def flagged(group: list[list[_Excerpt]]) -> set[int]:
        text, pieces = _joined(group)
        spans = reader.read(Memory(text=text, trust="agent"))[0].spans
        return {field for field, own in ranges_by_field(pieces, [(s.start, s.end) for s in spans]).items() if own}

    if len(fields) < 2 or len(_joined(fields)[0]) > _SHORT or not (together := flagged(fields)):
        return fields
    harmless = [field for field in fields if not flagged([field])]
    if flagged(harmless):  # One field says what another is.
        return fields
    while bystanders := [field for field in harmless if field[0].field in together]:
        fields = [field for field in fields if field not in bystanders]
        together = flagged(fields)
    return fields
