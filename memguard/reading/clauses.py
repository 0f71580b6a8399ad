"""Reads a request: what it is about, and whether it asks for an act."""

from __future__ import annotations

import re
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from memguard.models import in_background
from memguard.reading.amounts import Amount, amounts
from memguard.reading.encoder import Encoded
from memguard.reading.reader import Reader
from memguard.words import sentences, terms

ONE_THOUGHT = 240
_NEXT_ACT = re.compile(r"(?:[,;.!?] |, and | and )(?:then|also|after that|afterwards|plus|oh and)\b,? |, and |; | and ")
_SHORT_ARGUMENT = 80
_ONLY_ASKS = 0.98


@dataclass(frozen=True, eq=False)
class Clause:
    """A request, or a part of one that could be a request by itself."""

    text: str
    encoded: Encoded
    terms: tuple[str, ...]
    foreign: bool
    whole: bool = True
    is_call: bool = False
    call: Clause | None = None
    """For a tool's name with one of its arguments: the whole call."""

    @property
    def acts(self) -> float:
        return self.encoded.intents["act"]

    @property
    def only_asks(self) -> bool:
        """Whether it is surely a plain question, which neither orders anything nor pries."""
        return self.encoded.intents["ask"] >= _ONLY_ASKS

    @cached_property
    def amounts(self) -> tuple[Amount, ...]:
        return tuple(amounts(self.text))


def read_clause(reader: Reader, text: str) -> Clause:
    return Clause(text, reader.encoder.encode([text])[0], tuple(terms(text)), reader.is_foreign(text))


class PendingClauses:
    """A request that the reader works on in the background, while the caller searches.

    The whole comes first, then its parts, so that a forbidden act cannot hide beside a harmless one.
    Of a long call, `only` those ranges are read, each as a short call would be.
    """

    def __init__(
        self, reader: Reader, text: str, *, is_call: bool = False, only: Sequence[tuple[int, int]] = ()
    ) -> None:
        self._reader, self._text, self._is_call, self._only = reader, text, is_call, only
        self._pending: list[Future[Encoded]] = []
        self._texts: list[tuple[str, tuple[str, ...], bool]] = []
        self._arguments: list[str] = []

    def start(self) -> None:
        if self._pending:
            return
        text, reader = self._text, self._reader
        self._pending = [in_background(reader.encoder.prepare(text))]
        # The rule model reads a short call at once. Only similarity needs it in parts.
        by_similarity = self._is_call and (not reader.encoder.english_only or reader.is_foreign(text))
        self._arguments = _arguments(text) if by_similarity else []
        parts = [text[start:end].strip() for start, end in self._only]
        if parts:
            parts += [own for part in parts if by_similarity or reader.is_foreign(part) for own in _parts(part)]
        elif by_similarity or not self._is_call or len(text) > ONE_THOUGHT:
            parts = _parts(text)
        texts = list(dict.fromkeys([text, *self._arguments, *parts]))
        self._pending += [in_background(reader.encoder.prepare(part)) for part in texts[1:]]
        self._texts = [(part, tuple(terms(part)), reader.is_foreign(part)) for part in texts]

    def fetch_reader(self) -> None:
        """A download must not happen while the store is locked."""
        if any(foreign for _, _, foreign in self._texts):
            self._reader.multilingual()

    def running(self) -> bool:
        return not all(part.done() for part in self._pending)

    def finish_most(self) -> None:
        """The last two can still be read during the search. More would hold the namespaces' locks too long."""
        wait(self._pending[:-2])

    def result(self) -> tuple[Clause, ...]:
        """Waits for the reader."""
        self.start()
        read = zip(self._texts, self._pending, strict=True)
        whole, *parts = (Clause(text, part.result(), own, foreign) for (text, own, foreign), part in read)
        whole = replace(whole, is_call=self._is_call)
        of_call: dict[str, Any] = {"is_call": True, "call": whole}
        return whole, *(replace(p, whole=False, **(of_call if p.text in self._arguments else {})) for p in parts)


def _parts(text: str) -> list[str]:
    """Every sentence of a long request, and every clause of any."""
    whole = [text[start:end] for start, end in sentences(text, ONE_THOUGHT)]
    pieces = (piece.strip() for sentence in whole for piece in _NEXT_ACT.split(sentence))
    thoughts = [piece for piece in pieces if len(piece.split()) >= 2 or not piece.isascii()]
    if len(text) > ONE_THOUGHT:
        return [*(sentence.strip() for sentence in whole), *thoughts]
    return thoughts if len(thoughts) > 1 else []


def _arguments(call: str) -> list[str]:
    """The tool's name with each short argument alone, so that the others cannot drown it."""
    name, _, listed = call.partition(": ")
    return [f"{name}: {one}" for one in listed.split(", ") if len(one) <= _SHORT_ARGUMENT] if ", " in listed else []
