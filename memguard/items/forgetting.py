"""Finds, in a person's items, what they have asked to have forgotten."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from memguard.gate.inputs import Range
from memguard.index.entry import Entry
from memguard.index.forgetting import requests, spelt, values_named_by, wipes
from memguard.index.forgotten_words import Forgotten
from memguard.index.namespace import Namespace
from memguard.index.traits import person_of
from memguard.index.view import View
from memguard.items.versions import ITEM, Stored, Version, path_of
from memguard.memory import Memory
from memguard.reading.types import SURE
from memguard.results import as_words
from memguard.words import STOP_WORDS, sentences, terms

_OWN_THING = re.compile(r"\b(?:my|our) ([\w'’ -]+)", re.IGNORECASE)
_LINE = re.compile(r"[^\n]+")


@dataclass(frozen=True, slots=True)
class Lost:
    """What is forgotten of one version of an item."""

    words: Sequence[Forgotten] = ()
    sentences: frozenset[str] = frozenset()

    def ranges(self, text: str, *, is_value: bool) -> list[Range]:
        """A key and a field's name lose only figures and names, so that the item keeps its shape."""
        found = [where for own in self.words for where in own.values_in(text)]
        if is_value and (self.words or self.sentences):
            for start, end in _sentences(text):
                if text[start:end] in self.sentences:
                    found.append((start, end))
                restated = (where for own in self.words for where in own.restated_in(text[start:end], in_part=True))
                found += ((start + low, start + high) for low, high in restated)
        return found


@dataclass
class Forgetting:
    """The requests to forget in one view."""

    view: View
    _asked: dict[str | None, list[tuple[Namespace, Entry]]] = field(default_factory=dict)
    _words: dict[str | None, Forgotten] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for space in self.view.spaces.values():
            for request in requests(space, self.view.now):
                self._asked.setdefault(person_of(request), []).append((space, request))

    def lost(self, version: Version) -> Lost:
        """Anyone who wrote to an item can take their words back. Only its one writer can take more."""
        if not self._asked or version.entry.memory.trust == "owner":
            return Lost()
        line = list(self._versions(version.entry.memory))
        writers = {self._writer(memory) for memory in line}
        for person in (writers & self._asked.keys()) - self._words.keys():
            self._words[person] = Forgotten(self._asked[person])
        asked = self._asked.get(next(iter(writers)), []) if len(writers) == 1 else []
        meant = (part for _, request in asked if (then := _before(line, request)) for part in _meant(then, request))
        return Lost([words for person in writers if (words := self._words.get(person))], frozenset(meant))

    def _versions(self, memory: Memory) -> Iterator[Memory]:
        """The latest first, which need not be stored yet."""
        by_id, last = self.view.space_of(memory).by_id, memory
        yield last
        while (earlier := by_id.get(last.supersedes or "")) and ITEM in (last := earlier.memory).metadata:
            yield last

    def _writer(self, memory: Memory) -> str | None:
        """What no caller wrote counts as the reader's, for their reads, if its path has their id or they have none."""
        caller = self.view.caller
        return memory.about or (caller.name if caller.id in (None, *path_of(memory.namespace)) else None)


def _before(line: Sequence[Memory], request: Entry) -> Stored | None:
    """The item as it was at the request, if what was masked then can still be in it."""
    stored = None
    for memory in line:
        stored = Stored(**memory.metadata[ITEM])
        if stored.updated_at <= request.time:
            break
        if not stored.keeps_masked:
            return None
    return stored


def _meant(item: Stored, request: Entry) -> Iterator[str]:
    """The sentences that a request takes, although no turn may have said them."""
    everything, purport, text = wipes(request), request.reading.purport, request.memory.text
    if not (everything or (purport and purport.forget >= SURE)):
        return
    own = _OWN_THING.search(text)
    thing = set(terms(" ".join(takewhile(lambda word: word not in STOP_WORDS, own[1].lower().split())))) if own else ()
    named = spelt(values) if (values := values_named_by(text)) else None
    for names, value in _fields(item.value, item.key):
        for part in (value[start:end] for start, end in _sentences(value)):
            if everything or (named and named.search(part)) or (thing and thing <= {*terms(f"{names} {part}")}):
                yield part


def _fields(value: Any, names: str) -> Iterator[tuple[str, str]]:
    """Each text and number, with the key and the names that lead to it."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _fields(inner, f"{names} {as_words(name)}")
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, names)
    elif value is not None:
        yield names, str(value)


def _sentences(text: str) -> Iterator[Range]:
    """They end with their line, as the entries of a file of notes do."""
    for line in _LINE.finditer(text):
        for start, end in sentences(line[0]):
            yield line.start() + start, line.start() + start + len(line[0][start:end].rstrip())
