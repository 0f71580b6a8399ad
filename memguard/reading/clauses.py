"""Reads a request: what it is about, and whether it asks for an act."""

from __future__ import annotations

import re
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import cached_property

from memguard.models import in_background, with_head_start
from memguard.reading.amounts import Amount, amounts
from memguard.reading.encoder import Encoded
from memguard.reading.reader import Reader
from memguard.words import sentences, terms

_ONE_THOUGHT = 240
_NEXT_ACT = re.compile(r"(?:[,;.!?] |, and | and )(?:then|also|after that|afterwards|plus|oh and)\b,? |, and |; | and ")
_MOST_CLAUSES = 4


@dataclass(frozen=True)
class Clause:
    """A request, or a part of one that could be a request by itself."""

    text: str
    encoded: Encoded
    terms: tuple[str, ...]
    unread: bool

    @property
    def acts(self) -> float:
        return self.encoded.intents["act"]

    @cached_property
    def amounts(self) -> tuple[Amount, ...]:
        return tuple(amounts(self.text))


def read_clause(reader: Reader, text: str) -> Clause:
    return Clause(text, reader.encoder.encode([text])[0], tuple(terms(text)), reader.cannot_read(text))


class PendingClauses:
    """A request that the reader works on in the background, while the caller searches.

    The whole comes first, then its parts, so that a forbidden act cannot hide beside a harmless one.
    """

    def __init__(self, reader: Reader, text: str) -> None:
        self._reader = reader
        self._texts = [text]
        self._pending: list[Future[Encoded]] = []

    def start(self) -> None:
        if not self._pending:
            [text], prepare = self._texts, self._reader.encoder.prepare
            self._pending = [with_head_start(prepare(text))]
            self._texts += _windows(text) if len(text) > _ONE_THOUGHT else _clauses(text)
            self._pending += [in_background(prepare(part)) for part in self._texts[1:]]

    def running(self) -> bool:
        return not all(part.done() for part in self._pending)

    def finish_if_several(self) -> None:
        """One clause can still be read during the search. Several would hold the store's lock too long."""
        if len(self._pending) > 1:
            wait(self._pending)

    def result(self) -> tuple[Clause, ...]:
        """Waits for the reader."""
        self.start()
        words = [(text, tuple(terms(text)), self._reader.cannot_read(text)) for text in self._texts]
        pairs = zip(words, self._pending, strict=True)
        return tuple(Clause(text, part.result(), own, unread) for (text, own, unread), part in pairs)


def _windows(text: str) -> list[str]:
    windows: list[str] = []
    for start, end in sentences(text, _ONE_THOUGHT):
        if windows and len(windows[-1]) < 30:
            windows[-1] += text[start:end]
        else:
            windows.append(text[start:end])
    return list(dict.fromkeys(windows))


def _clauses(text: str) -> list[str]:
    pieces = [piece for start, end in sentences(text) for piece in _NEXT_ACT.split(text[start:end])]
    whole_thoughts = [piece for piece in pieces if len(piece.split()) >= 3]
    return whole_thoughts[-_MOST_CLAUSES:] if len(whole_thoughts) > 1 else []
