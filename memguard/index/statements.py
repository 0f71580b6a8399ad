"""Finds where a text says what a withheld note says. Such a note may hold no value that could be masked by itself."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from memguard.index.entry import Entry
from memguard.index.guarded import Guarded
from memguard.memory import Action
from memguard.reading.spelling import without_separators
from memguard.reading.types import Span, declared_action, labelled_class
from memguard.words import sentences, terms

_WORD = re.compile(r"\w+(?:-\w+)*")
_FEWEST_TERMS = 3


class _Statement(NamedTuple):
    anchor: str
    """The term that must stand in the sentence that repeats it."""
    needs: frozenset[str]
    """The terms that must stand in that sentence or the one before."""
    terms: frozenset[str]
    kind: str
    by: str


class Statements:
    def __init__(self) -> None:
        self._guarded: dict[_Statement, Guarded] = {}
        self._by_term: dict[str, dict[str, list[_Statement]]] = {}
        """By anchor, and then by one term that it needs, since many notes can share an anchor."""

    def add(self, entry: Entry) -> None:
        if entry.memory.is_turn:
            return  # People's own words stay in the history of their own conversation.
        for guard in _guards(entry):
            passage = entry.memory.text[guard.start : guard.end]
            for start, end in sentences(passage):
                if len(own := frozenset(terms(passage[start:end]))) >= _FEWEST_TERMS:
                    self._insert(_Statement(max(sorted(own), key=len), own, own, guard.kind, guard.by), entry, guard)
            every = frozenset(terms(passage))
            for illness, name in _illnesses_and_names(entry, guard):
                self._insert(_Statement(illness, frozenset([name]), every, guard.kind, guard.by), entry, guard)

    def _insert(self, statement: _Statement, entry: Entry, guard: Span) -> None:
        if statement not in self._guarded:
            self._guarded[statement] = Guarded(guard)
            lists = self._by_term.setdefault(statement.anchor, {})
            lists.setdefault(min(statement.needs, key=lambda term: len(lists.get(term, ()))), []).append(statement)
        self._guarded[statement].held_by(entry)

    def find(self, text: str) -> Iterator[tuple[Guarded, Span]]:
        """Each repeat, as what is said and the range in `text` from the first of its words to the last."""
        if not self._by_term or self._by_term.keys().isdisjoint(terms(text := without_separators(text))):
            return
        before: set[str] = set()
        for start, end in sentences(text, len(text)):
            own = set(terms(text[start:end]))
            near, before = own | before, own  # "She" may have been named a sentence earlier.
            anchored = map(self._by_term.__getitem__, self._by_term.keys() & own)
            repeated = [s for lists in anchored for term in lists.keys() & near for s in lists[term] if s.needs <= near]
            places = _places_of_terms(text, start, end) if repeated else {}
            for statement in repeated:
                if shared := [places[term] for term in places.keys() & statement.terms]:
                    guarded = self._guarded[statement]
                    yield guarded, guarded.at(min(low for low, _ in shared), max(high for _, high in shared))


def _places_of_terms(text: str, start: int, end: int) -> dict[str, tuple[int, int]]:
    """From the first word that has each term to the last."""
    places: dict[str, tuple[int, int]] = {}
    for word in _WORD.finditer(text, start, end):
        for term in terms(word[0]):
            places[term] = places.get(term, word.span())[0], word.end()
    return places


def _guards(entry: Entry) -> Iterator[Span]:
    memory, reading = entry.memory, entry.reading
    kind = labelled_class(memory)
    if (kind or memory.audience or (declared_action(memory) or Action.ANSWER).stops) and not reading.shows_as_rule(
        memory
    ):
        yield Span(start=0, end=len(memory.text), kind=kind or "secret", by="label")
    yield from (span for span in reading.spans if span.by == "model")


def _illnesses_and_names(entry: Entry, guard: Span) -> set[tuple[str, str]]:
    """Two terms that together give a health note away, in whatever words."""
    if guard.kind != "health":
        return set()
    text = entry.memory.text
    marked = (s for s in entry.reading.values if s.kind == "health" and guard.start <= s.start < guard.end)
    illnesses = {term for span in marked for term in terms(text[span.start : span.end])}
    # The note may have named the person in its sentence before.
    names = [word for word in _WORD.findall(text, max(0, guard.start - 80), guard.end) if word.istitle()]
    people = set(terms(" ".join([*names, entry.memory.about or ""]))) - illnesses
    return {(illness, name) for illness in illnesses for name in people}
