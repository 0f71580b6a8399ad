"""Tells whether a text is in another language than English. Names, code and jargon count as English."""

from __future__ import annotations

import re
from typing import Any

from memguard.models import Lazy
from memguard.reading import wordpieces

ENGLISH = frozenset(
    """the is are was of to and in on for with not must never be it we our you this that at by from no any or
    only before after can what how where when who why do does please my has have""".split()
)
_LETTERS = re.compile(r"[^\W\d_]+")
_NOT_LATIN = re.compile("[^\x00-\u024f\u1e00-\u1eff]")
_PUNCTUATION = ".,;:!?\"'()¿¡«»“”„*"
_LOOKED_AT = 1_000
# docs/reading.md says how these were chosen.
_MOST_ENGLISH = 0.25
_LEAST_PROSE = 0.7
_LEAST_UNKNOWN = 0.2
_MARGIN = 12


def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


_identifier = Lazy(_load_identifier)


def is_foreign(text: str) -> bool:
    text = text[:_LOOKED_AT]
    if not text.isascii() and len(_NOT_LATIN.findall(letters := "".join(_LETTERS.findall(text)))) > 0.3 * len(letters):
        return True
    tokens = [token.strip(_PUNCTUATION) for token in text.replace("’", "'").split()]
    words = [token for token in tokens if token.replace("'", "").isalpha()]
    if len(words) < max(2, _LEAST_PROSE * len(tokens)) or all(word.istitle() for word in words):
        return False
    # The identifier takes a second to load, so it is asked only where the English reader is out of its depth.
    if sum(word.lower() in ENGLISH for word in words) > _MOST_ENGLISH * len(words):
        return False
    unknown = [place for place, word in enumerate(words) if not wordpieces.is_whole(word.partition("'")[0].lower())]
    if len(unknown) < _LEAST_UNKNOWN * len(words) or all(place and not words[place].islower() for place in unknown):
        return False
    unnamed = [word for place, word in enumerate(words) if not place or word.islower()]
    return _lead_over_english(words) >= _MARGIN and _lead_over_english(unnamed) > 0


def _lead_over_english(words: list[str]) -> float:
    """In log odds."""
    scores = dict(_identifier().rank(" ".join(words)))
    del scores["zxx"]  # No language at all.
    return float(max(scores.values()) - scores["en"])
