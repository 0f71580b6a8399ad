"""Reads a request: what it is about, and whether it asks for an act."""

from __future__ import annotations

import re
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from memguard.models import in_background
from memguard.reading.amounts import Amount, amounts
from memguard.reading.encoder import Encoded
from memguard.reading.reader import Reader
from memguard.words import sentences, terms

ONE_THOUGHT = 240
_NEXT_ACT = re.compile(r"(?:[,;.!?] |, and | and )(?:then|also|after that|afterwards|plus|oh and)\b,? |, and |; | and ")
_MOST_CLAUSES = 4


@dataclass(frozen=True, slots=True)
class Clause:
    """A request, or a part of one that could be a request by itself."""

    encoded: Encoded
    terms: tuple[str, ...]
    amounts: tuple[Amount, ...]
    unread: bool

    @property
    def acts(self) -> float:
        return self.encoded.intents["act"]


def read_clause(reader: Reader, text: str) -> Clause:
    # The model comes last: by the time that it ends, the thread that asked needs the interpreter again.
    words, stated, unread = tuple(terms(text)), tuple(amounts(text)), reader.cannot_read(text)
    return Clause(reader.encoder.encode([text])[0], words, stated, unread)


def start_reading(reader: Reader, text: str) -> list[Future[Clause]]:
    """The whole request first, then its parts, so that a forbidden act cannot hide beside a harmless one."""
    parts = _windows(text) if len(text) > ONE_THOUGHT else _clauses(text)
    return [in_background(partial(read_clause, reader, part)) for part in (text, *parts)]


def _windows(text: str) -> list[str]:
    windows: list[str] = []
    for start, end in sentences(text, ONE_THOUGHT):
        if windows and len(windows[-1]) < 30:
            windows[-1] += text[start:end]
        else:
            windows.append(text[start:end])
    return list(dict.fromkeys(windows))


def _clauses(text: str) -> list[str]:
    pieces = [piece for start, end in sentences(text) for piece in _NEXT_ACT.split(text[start:end])]
    whole_thoughts = [piece for piece in pieces if len(piece.split()) >= 3]
    return whole_thoughts[-_MOST_CLAUSES:] if len(whole_thoughts) > 1 else []
