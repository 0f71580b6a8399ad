"""Measures the words of a passage for the value reader. Changing a measurement means fitting that reader again."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from memguard.models import Vectors
from memguard.reading import wordpieces
from memguard.reading.encoder import Encoded
from memguard.reading.value_shapes import is_placeholder, looks_like_value
from memguard.reading.word_table import WordTable

_WORD = re.compile(r"""(?![*.#])[^\s"'`“”‘’=|:/,;()\[\]{}<>@\\]+(?<![.?*])""")
_ADDRESS = re.compile(r"https?://[^\s\"'<>)\]]+")
_LEAD_IN = 80  # Characters before the passage, which may say what its first words are.
_LOOKED_UP = 24  # Characters of a word.
_MARKS = ("\n", "\"'“”‘’", "`", "=", ":", "/", "|", "@", "()", "<>{}[]", ",;", ".?!")
_SHAPES = tuple(
    re.compile(shape)
    for shape in (
        r"\d{1,2}$",
        r"\d{3}$",
        r"\d{4}$",
        r"\d{5,8}$",
        r"\d{9,}$",
        r"\+?\d+(?:[-.]\d+)+$",
        r"[a-z]+$",
        r"[A-Z][a-z]+$",
        r"[A-Z][A-Z\d_]+$",
        r"[a-z]+(?:[-_.][a-z]+){3}",
        r"[\da-f-]{12,}$",
        r"-",
        r"[$%]",
        r".*_",
        r".*\w-\w",
        r".*\w\.\w",
        r".*\w[!#$%^&*+~?]",
        r".*[A-Za-z]\d+[A-Za-z]",
        r"(?i).*(?:pass|secret|token|key|pwd?\b|auth|cred|salt)",
        r"(?i).*(?:123|abc|xxx|example|sample|your|change|here|test|demo)",
    )
)


@dataclass(frozen=True, slots=True)
class Words:
    """The words of a passage, after a few that lead up to it."""

    ranges: list[tuple[int, int]]
    first: int
    """The index of the passage's own first word."""
    shapes: Vectors
    meanings: Vectors
    marked: Vectors
    """How likely the encoder found each to be sensitive."""


def words_of(text: str, start: int, end: int, encoded: Encoded | None, table: WordTable) -> Words:
    before = [word.span() for word in _WORD.finditer(text, max(0, start - _LEAD_IN), start)]
    ranges = before + [word.span() for word in _WORD.finditer(text, start, end)]
    written = [text[low : min(high, low + _LOOKED_UP)] for low, high in ranges]
    meanings, pieces = _meanings(written, table)
    linked = {at for address in _ADDRESS.finditer(text, max(0, start - _LEAD_IN), end) for at in range(*address.span())}
    shapes = [
        [low < start, low in linked, 1 / count, count / len(word), *_shape(text[low:high]), *_around(text, low, high)]
        for (low, high), word, count in zip(ranges, written, pieces.tolist(), strict=True)
    ]
    chances = np.zeros(end - start, dtype=np.float32)
    for low, high, chance in encoded.sensitive_tokens if encoded else ():
        chances[low:high] = chance
    marked = [chances[low - start : high - start].mean() if low >= start else 0 for low, high in ranges]
    return Words(ranges, len(before), np.array(shapes, dtype=np.float32), meanings, np.array(marked, dtype=np.float32))


def passage_features(encoded: Encoded) -> Vectors:
    chances = np.clip(list(encoded.kinds.values()), 1e-3, 1)
    return np.concatenate([chances, 1 + np.log(chances) / 7, encoded.vector]).astype(np.float32)


def _meanings(words: list[str], table: WordTable) -> tuple[Vectors, Vectors]:
    """Each word's unit vector, and how many pieces it has."""
    ids, offsets = wordpieces.encode(" ".join(words))
    ends = list(accumulate(len(word) + 1 for word in words))
    owners = np.array([bisect_right(ends, low) for low, _ in offsets[1:-1]], dtype=np.int64)
    pieces = table.lookup(np.array(ids))[1:-1]
    sums = np.zeros((len(words), pieces.shape[1]), dtype=np.float32)
    present, firsts = np.unique(owners, return_index=True)
    sums[present] = np.add.reduceat(pieces, firsts) if len(firsts) else 0
    counts = np.maximum(np.bincount(owners, minlength=len(words)), 1).astype(np.float32)
    return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-6), counts


def _shape(word: str) -> list[float]:
    digits, capitals = sum(map(str.isdigit, word)), sum(map(str.isupper, word))
    measured = [math.log(len(word)) / 3, digits / len(word), capitals / len(word), 0 < digits < len(word)]
    return [*measured, looks_like_value(word), is_placeholder(word), *(bool(shape.match(word)) for shape in _SHAPES)]


def _around(text: str, low: int, high: int) -> list[float]:
    """The punctuation on either side. The ends of a text count as line breaks."""
    before, after = text[max(0, low - 3) : low], text[high : high + 3]
    nearest = (before.rstrip(" \t")[-1:] or "\n", after.lstrip(" \t")[:1] or "\n")
    spaced = [not before[-1:].strip(), not after[:1].strip(), "=" in before or ":" in before]
    return [*spaced, *(mark in marks for mark in nearest for marks in _MARKS)]
