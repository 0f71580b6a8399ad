"""Turns the value reader's chance for each word into ranges that leave no part of a value showing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memguard.reading.value_shapes import looks_like_value
from memguard.words import STOP_WORDS

_Word = tuple[int, int, float]
# How likely a neighbour must be to join. Where a value made of plain words ends is much less clear.
_BESIDE_SHAPED, _BESIDE_PLAIN = 0.15, 0.05
_FILLER = 0.5
_BREAK = re.compile(r"[\n|]|[\"'`]\s*[:,]|[.!?]\s")
_GLUED_BEFORE = re.compile(r"[^\s\"'`|=:>(\[{/,“‘]*")
_GLUED_AFTER = re.compile(r"[^\s\"'`|<”’]*")
_LONGEST_GLUED = 60


class Run(NamedTuple):
    start: int
    end: int
    chance: float
    """That of its likeliest word."""


def value_runs(text: str, words: Sequence[_Word], least: float) -> Iterator[Run]:
    """Each word that is at least this likely, with the neighbours that may belong to it."""
    taken: set[int] = set()
    for seed in sorted(range(len(words)), key=lambda index: -words[index][2]):
        start, end, chance = words[seed]
        if chance < least:
            return
        if seed not in taken:
            bar = _BESIDE_SHAPED if looks_like_value(text[start:end]) else _BESIDE_PLAIN
            first, last = (_furthest(text, words, seed, step, bar) for step in (-1, 1))
            taken.update(range(first, last + 1))
            while first < seed and _is_filler(text, words[first]):
                first += 1
            while last > seed and _is_filler(text, words[last]):
                last -= 1
            yield Run(*_with_glued(text, words[first][0], words[last][1]), chance)


def _furthest(text: str, words: Sequence[_Word], index: int, step: int, bar: float) -> int:
    while 0 <= index + step < len(words) and words[index + step][2] >= bar:
        left, right = sorted((words[index], words[index + step]))
        if _BREAK.search(text, left[1], right[0]):
            break
        index += step
    return index


def _is_filler(text: str, word: _Word) -> bool:
    return word[2] < _FILLER and text[word[0] : word[1]] in STOP_WORDS


def _with_glued(text: str, start: int, end: int) -> tuple[int, int]:
    """A password may hold the very marks that part words."""
    before = _GLUED_BEFORE.match(text[max(0, start - _LONGEST_GLUED) : start][::-1])
    after = _GLUED_AFTER.match(text, end, end + _LONGEST_GLUED)
    lead, tail = (before[0].rstrip("*") if before else ""), (after[0].rstrip(".,;:)]}?*\\") if after else "")
    return start - len(lead), end + len(tail)
