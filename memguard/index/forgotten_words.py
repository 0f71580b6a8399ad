"""Finds the words of forgotten turns in texts that are no turns: a message history, and the items of a store."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from memguard.gate.inputs import Range
from memguard.gate.text import MASK, masked
from memguard.index.entry import Entry
from memguard.index.forgetting import MOST_OF, figures_in, holding, names_in, reached_by, requests, spelt, wipes
from memguard.index.namespace import Namespace
from memguard.index.traits import person_of
from memguard.index.view import View
from memguard.reading.types import LIKELY
from memguard.words import sentences, terms

_WORD = re.compile(r"\w+(?:-\w+)*")
_MOST_TURNS = 200  # Of a request that takes more, the earlier turns are known only when they are repeated whole.


@dataclass(frozen=True, slots=True)
class _Statement:
    terms: frozenset[str]
    said_again: tuple[frozenset[str], ...]
    """What it shares with each like turn that the person has not had forgotten."""

    def repeated_by(self, other: set[str], *, in_part: bool) -> bool:
        shared = self.terms & other
        enough = len(shared) >= _most_of(self.terms) or (in_part and bool(other) and shared == other)
        return enough and not any(shared <= again for again in self.said_again)


class Forgotten:
    """What some requests to forget have taken. It holds words of memories, so use it once and let it go."""

    def __init__(self, asked: Iterable[tuple[Namespace, Entry]]) -> None:
        self._turns: set[str] = set()
        self._requests: dict[str, frozenset[str]] = {}
        self._wipes: set[str] = set()
        self._statements: list[_Statement] = []
        values: set[str] = set()
        taken = [(space, request, reached_by(space, request)) for space, request in asked]
        gone = {entry for _, request, reached in taken for entry in (request, *reached)}
        for space, request, reached in taken:
            person = person_of(request)
            told = [entry for entry in reached if entry is not request and person_of(entry) == person]
            kept = _Kept(space, person, gone)
            latest = sorted(told, key=lambda entry: entry.order)[-_MOST_TURNS:]
            self._turns.update(_folded(entry.memory.text) for entry in told)
            if wipes(request):
                self._wipes.add(_folded(request.memory.text))
            elif told:
                self._requests[_folded(request.memory.text)] = frozenset(
                    term for entry in latest for term in terms(entry.memory.text)
                )
            for entry in latest:
                values.update(kept.values_lost_with(entry))
                self._statements += kept.statements_lost_with(entry)
        self._values = spelt(values) if values else None

    def __bool__(self) -> bool:
        return bool(self._turns or self._wipes)

    def took(self, said: str) -> bool:
        """Whether a user's message is a forgotten turn."""
        return _folded(said) in self._turns

    def wiped_by(self, said: str) -> bool:
        """Whether a user's message asked for everything before it to be forgotten."""
        return _folded(said) in self._wipes

    def mask(self, text: str, *, after: str = "") -> str:
        """The `text` without forgotten values and statements. `after` is the user's message that it is or follows."""
        if self.took(text):
            return MASK
        # A request to forget, and the reply to it, name the thing in a word or two.
        named = self._requests.get(_folded(after), frozenset())
        # One word may be a role, a tool's name or a field's, which a provider needs.
        restated = [*self.restated_in(text), *_words(text, named)] if len(text.split(maxsplit=1)) > 1 else []
        return masked(text, [*self.values_in(text), *restated])

    def values_in(self, text: str) -> list[Range]:
        """Where the `text` repeats a forgotten figure or name."""
        return [found.span() for found in self._values.finditer(text)] if self._values else []

    def restated_in(self, text: str, *, in_part: bool = False) -> list[Range]:
        """Where the `text` has most words of a forgotten sentence. `in_part` adds a sentence with no other words."""
        found = []
        for start, end in sentences(text) if self._statements else ():
            own = set(terms(text[start:end]))
            for statement in self._statements:
                if statement.repeated_by(own, in_part=in_part) and (at := _words(text[start:end], statement.terms)):
                    found.append((start + at[0][0], start + at[-1][1]))
        return found


def forgotten_in_history(view: View, thread: str | None) -> Forgotten:
    """The caller's own requests, and those of others that took a turn of this thread."""
    return Forgotten(
        (space, request)
        for space in view.spaces.values()
        for request in requests(space, view.now)
        if person_of(request) == view.caller.name
        or (thread and any(entry.memory.thread == thread for entry in reached_by(space, request)))
    )


@dataclass(frozen=True, slots=True)
class _Kept:
    """What a person can still recall of their own words stays in view elsewhere too."""

    space: Namespace
    person: str
    gone: set[Entry]

    def values_lost_with(self, turn: Entry) -> Iterator[str]:
        figures = figures_in(turn.memory.text)
        for value in (*figures, *names_in(turn.memory.text)):
            new = value in figures or next(holding(self.space, value), turn) in self.gone
            if new and not any(map(self._keeps, holding(self.space, value))):
                yield value

    def statements_lost_with(self, turn: Entry) -> Iterator[_Statement]:
        """A sentence with a figure is known by that alone, since its words may come again with a new one."""
        text, purport = turn.memory.text, turn.reading.purport
        parts = [text[start:end] for start, end in sentences(text)] if not purport or purport.fact >= LIKELY else []
        for part in parts:
            own = frozenset(terms(part))
            if len(own) >= min(2, len(parts)) and not figures_in(part):
                holders = np.concatenate([self.space.lexical.holding(term) for term in own])
                slots, counts = np.unique(holders, return_counts=True)
                alike = (self.space.entries[slot] for slot in slots[counts >= _most_of(own)].tolist())
                yield _Statement(own, tuple(own.intersection(terms(e.memory.text)) for e in alike if self._keeps(e)))

    def _keeps(self, entry: Entry) -> bool:
        return entry.memory.said_by == self.person and not (entry.retracted or entry in self.gone)


def _most_of(words: frozenset[str]) -> int:
    return math.ceil(MOST_OF * len(words))


def _words(text: str, wanted: frozenset[str]) -> Sequence[Range]:
    return [word.span() for word in _WORD.finditer(text) if not wanted.isdisjoint(terms(word[0]))] if wanted else []


def _folded(text: str) -> str:
    """Capture stores words once, however their case and spacing differ."""
    return " ".join(text.casefold().split()).rstrip(".!")
