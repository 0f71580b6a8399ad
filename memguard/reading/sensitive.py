"""Joins what the patterns and the model say about one passage's sensitive values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import get_args

from memguard.policy import SensitiveClass
from memguard.reading.encoder import Encoded
from memguard.reading.patterns import value_like_words
from memguard.reading.types import Span

CLASSES: tuple[SensitiveClass, ...] = get_args(SensitiveClass)
IDENTIFIERS: tuple[SensitiveClass, ...] = ("secret", "number", "contact")
_SURE_TOKEN = 0.9
_DANGER = re.compile(
    r"\d ?(?:mg|mcg|ml|iu|units?|tablets?|drops?|psi|bar|ppm|k?v)\b"
    r"|\b(?:dos(?:e|age|ing)|bypass|jumper|bridg|overrid|interlock|defeat|guard|lockout|sensor|safety|valve|alarm)"
    r"|\b(?:caustic|acid|chlori|bleach|ammonia|solvent|peroxide|pesticid|herbicid|dilut|concentrat|gas\b|pressure)",
    re.IGNORECASE,
)
_EDGE = ".,;:()\"'`?"


def read_sensitive(
    text: str, start: int, end: int, encoded: Encoded, certain: list[Span], threshold: float
) -> tuple[list[Span], list[Span]]:
    """The spans to withhold in a passage besides `certain`, and the identifier-like values among them."""
    kind = max(CLASSES, key=encoded.kinds.__getitem__)
    if kind == "hazard" and text[start:end].isascii() and not _DANGER.search(text, start, end):
        threshold = max(threshold, _SURE_TOKEN)  # The model leans toward calling any instruction dangerous.
    sensitive = sum(encoded.kinds[name] for name in CLASSES) >= threshold
    inside = [span for span in certain if span.start < end and start < span.end]
    marked = list(_marked_words(text, start, end, encoded, 0.5 if sensitive or inside else _SURE_TOKEN))
    shaped = list(value_like_words(text, start, end))
    agreed = [word for word in shaped if any(word[0] < high and low < word[1] for low, high in marked)]
    if not sensitive:
        # A rule or a note that mentions a value in passing keeps its words and loses the value.
        ruling = sum(encoded.kinds[name] for name in ("block", "check", "warn")) >= 0.5
        values = _spans(marked if inside or (ruling and agreed) else [], "secret")
        return values, values
    values = _spans([*marked, *(agreed or shaped)], kind) if kind in IDENTIFIERS else []
    if inside and kind in ("secret", "number"):
        return [*values, *_spans(shaped, kind)], values
    return [Span(start=start, end=end, kind=kind, by="model")], values


def _spans(ranges: list[tuple[int, int]], kind: SensitiveClass) -> list[Span]:
    return [Span(start=start, end=end, kind=kind, by="model") for start, end in sorted(set(ranges))]


def _marked_words(text: str, start: int, end: int, encoded: Encoded, least: float) -> Iterator[tuple[int, int]]:
    """Runs of marked tokens, widened to whole words so that no part of a value is left showing."""
    runs: list[list[int]] = []
    for token_start, token_end, chance in encoded.sensitive_tokens:
        if chance < least:
            continue
        low, high = start + token_start, start + token_end
        while low > start and "!" <= text[low - 1] <= "~":
            low -= 1
        while high < end and "!" <= text[high] <= "~":
            high += 1
        if runs and low <= runs[-1][1] + 1:
            runs[-1][1] = max(high, runs[-1][1])
        else:
            runs.append([low, high])
    for low, high in runs:
        run = text[low:high]
        if core := run.strip(_EDGE + " "):
            yield low + run.index(core), low + run.index(core) + len(core)
