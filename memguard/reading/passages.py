"""Cuts a text into passages: sentences, each with the ones that only continue it."""

from __future__ import annotations

import re

from memguard.words import sentences

_LONGEST = 480
_FRAGMENT_WORDS = 3
_CONTINUES = re.compile(
    r"\W{0,3}(?:but|however|except|exceptions?|unless|otherwise|this|that|these|those|it|its|they|he|she|not even"
    r"|no exceptions?|note|caution|warning|heads up|be aware|just|if so|if you do|when you do|doing so|so|then"
    r"|only|the only exception|there is no exception|same|bear in mind|keep in mind|tell|let|warn|mention)\b",
    re.IGNORECASE,
)


def passages(text: str) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    for start, end in sentences(text):
        if found and end - found[-1][0] <= _LONGEST and _belongs(text, found[-1], (start, end)):
            found[-1] = (found[-1][0], end)
        else:
            found.append((start, end))
    return found or [(0, len(text))]


def _belongs(text: str, before: tuple[int, int], sentence: tuple[int, int]) -> bool:
    earlier, later = text[slice(*before)], text[slice(*sentence)]
    if earlier.rstrip(" \t").endswith("\n"):
        return earlier.rstrip().endswith(":") and not later.lstrip().startswith(("-", "*", "•"))
    return bool(_CONTINUES.match(later)) or (earlier.isascii() and len(earlier.split()) < _FRAGMENT_WORDS)
