"""Finds any of a growing set of strings in a text, with Aho-Corasick automata."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation

_RATIO = 8


class _Automaton(NamedTuple):
    start: int
    end: int
    """With `start`, the places of the strings that it finds."""
    finder: AhoCorasick


class Matcher:
    """An automaton cannot grow, and to rebuild one for each new string would be quadratic.

    So new strings get their own, which takes in each earlier one that is not many times larger. A namespace has one
    when it is loaded, and a handful after any number of additions.
    """

    def __init__(self) -> None:
        self._strings: list[str] = []
        self._automata: list[_Automaton] = []

    def add(self, string: str) -> None:
        self._strings.append(string)

    def find(self, text: str) -> Iterator[tuple[str, int]]:
        """Each string and where it starts, overlapping ones included."""
        for first, _, finder in self._caught_up():
            for place, start, _ in finder.find_matches_as_indexes(text, overlapping=True):
                yield self._strings[first + place], start

    def _caught_up(self) -> list[_Automaton]:
        automata, end = self._automata, len(self._strings)
        if (start := automata[-1].end if automata else 0) == end:
            return automata
        automata = list(automata)  # Another thread may be searching with the old list.
        while automata and start - automata[-1].start < _RATIO * (end - start):
            start = automata.pop().start
        # For few strings the library would choose a table, which takes hundreds of bytes for each character.
        finder = AhoCorasick(
            self._strings[start:end], store_patterns=False, implementation=Implementation.ContiguousNFA
        )
        self._automata = automata = [*automata, _Automaton(start, end, finder)]
        return automata
