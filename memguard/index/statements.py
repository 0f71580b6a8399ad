"""Finds where a text says what a withheld note says. Such a note may hold no value that could be masked by itself."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memguard.index.entry import Entry
from memguard.memory import Action
from memguard.reading.spelling import without_separators
from memguard.reading.types import Span, declared_action, labelled_class
from memguard.words import sentences, terms

_WORD = re.compile(r"\w+(?:-\w+)*")
_FEWEST_TERMS = 3


@dataclass(frozen=True, slots=True)
class _Statement:
    entry: Entry
    guard: Span
    needs: frozenset[str]
    """The terms that a text must hold to repeat it."""
    terms: frozenset[str]


class Statements:
    def __init__(self) -> None:
        self._by_term: dict[str, list[_Statement]] = {}

    def add(self, entry: Entry) -> None:
        if entry.memory.is_turn:
            return  # People's own words stay in the history of their own conversation.
        for guard in _guards(entry):
            passage = entry.memory.text[guard.start : guard.end]
            for start, end in sentences(passage):
                if len(own := frozenset(terms(passage[start:end]))) >= _FEWEST_TERMS:
                    self._by_term.setdefault(max(sorted(own), key=len), []).append(_Statement(entry, guard, own, own))
            every = frozenset(terms(passage))
            for illness, name in _illnesses_and_names(entry, guard):
                self._by_term.setdefault(illness, []).append(_Statement(entry, guard, frozenset([name]), every))

    def find(self, text: str) -> Iterator[tuple[Entry, Span]]:
        """Each repeat, as the note and the range in `text` from the first of its words to the last."""
        if not self._by_term or self._by_term.keys().isdisjoint(terms(text := without_separators(text))):
            return
        before: set[str] = set()
        for start, end in sentences(text, len(text)):
            own = set(terms(text[start:end]))
            near, before = own | before, own  # "She" may have been named a sentence earlier.
            repeated = {s for term in own & self._by_term.keys() for s in self._by_term[term] if s.needs <= near}
            words = [(word.span(), terms(word[0])) for word in _WORD.finditer(text, start, end)] if repeated else []
            for statement in repeated:
                if shared := [place for place, held in words if not statement.terms.isdisjoint(held)]:
                    yield (
                        statement.entry,
                        statement.guard.model_copy(update={"start": shared[0][0], "end": shared[-1][1]}),
                    )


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
