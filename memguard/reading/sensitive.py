"""Joins what the patterns and the models say about one passage's sensitive values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from memguard.policy import SensitiveClass
from memguard.reading.encoder import Encoded
from memguard.reading.types import IDENTIFIERS, Span
from memguard.reading.value_reader import CLASSES, value_reader
from memguard.reading.value_runs import value_runs
from memguard.reading.value_shapes import is_template, numbers_something, value_like_words

__all__ = ["CLASSES", "IDENTIFIERS", "private_words", "read_sensitive", "whole_keys"]

_UNSUSPECTED = 0.02
_SURE_WORD = 0.55
_LEEWAY = 0.25  # Masking one word costs less than withholding a passage, so it takes less.
_SURE_TOKEN = 0.9
_DANGER = re.compile(
    r"\d ?(?:mg|mcg|ml|iu|units?|tablets?|drops?|psi|bar|ppm|k?v)\b"
    r"|\b(?:dos(?:e|age|ing)|bypass|jumper|bridg|overrid|interlock|defeat|guard|lockout|sensor|safety|valve|alarm)"
    r"|\b(?:caustic|acid|chlori|bleach|ammonia|solvent|peroxide|pesticid|herbicid|dilut|concentrat|gas\b|pressure)",
    re.IGNORECASE,
)
_PHONE = re.compile(
    r"(?<![\w.-])(?:\+\d(?:[ ().-]{0,2}\d){7,14}|\(?0\d{1,4}\)?(?:[ .-]\d{2,8}){1,4}(?<=[\d .-]{9})"
    r"|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4})(?![\w-])"
)
_LONG_KEY = re.compile(r"[\w+/=-]{40,}+(?:\s{1,20}+[\w+/=-]{40,}+)*+(?:\n[\w+/=-]++$)?", re.ASCII | re.MULTILINE)
_LIKELY = 0.45
_MAYBE = 0.35
_EDGE = ".,;:()\"'`?"


def read_sensitive(
    text: str, start: int, end: int, encoded: Encoded, certain: list[Span], threshold: float, *, english: bool
) -> tuple[list[Span], list[Span]]:
    """The spans to withhold in a passage besides `certain`, and the values among them to look for elsewhere."""
    if not (passage := text[start:end]).strip():
        return [], []
    start, end = end - len(passage.lstrip()), start + len(passage.rstrip())  # A mask leaves the spaces around it.
    indent = len(passage) - len(passage.lstrip())
    encoded = replace(
        encoded, sensitive_tokens=tuple((a - indent, b - indent, p) for a, b, p in encoded.sensitive_tokens)
    )
    inside = [span for span in certain if span.start < end and start < span.end]
    read = _by_value_reader if english else _by_encoder
    spans, values = read(text, start, end, encoded, inside, threshold)
    if any(span.kind == "health" for span in spans):
        surest = max((chance for _, _, chance in encoded.sensitive_tokens), default=1.0)
        values += _spans(list(_marked_words(text, start, end, encoded, min(surest, 0.75))), "health")
    return spans, values


def _by_value_reader(
    text: str, start: int, end: int, encoded: Encoded, inside: list[Span], threshold: float
) -> tuple[list[Span], list[Span]]:
    suspected = sum(encoded.kinds[name] for name in CLASSES)
    if suspected < _UNSUSPECTED and not encoded.sensitive_tokens and not any(value_like_words(text, start, end)):
        return [], []
    opinion = value_reader().read(text, start, end, encoded)
    kind = max(CLASSES, key=opinion.kinds.__getitem__)
    least = _LIKELY if suspected >= threshold else threshold  # Agreeing with the encoder takes less than correcting it.
    private = sum(opinion.kinds.values()) >= _bar(kind, text[start:end], least)
    whole = _spans([(start, end)], kind)
    if kind not in IDENTIFIERS:
        return (whole if private else []), []
    words = [(low, high, chance * (not _overlaps(low, high, inside))) for low, high, chance in opinion.words]
    leaning = private or sum(opinion.kinds.values()) >= threshold - _LEEWAY
    runs = list(value_runs(text, words, _MAYBE if leaning else max(threshold, _SURE_WORD)))
    if private and not runs and not inside and suspected >= threshold:
        return whole, []  # Both readers say that something is here, and neither can say where.
    runs = [
        run
        for run in runs
        if not (is_template(text[run.start : run.end]) or numbers_something(text, run.start, run.end))
    ]
    sure = [(run.start, run.end) for run in runs if run.chance >= _SURE_WORD]
    parts = [
        word for run in sure for word in value_like_words(text, *run) if kind != "contact" or word[1] - word[0] > 6
    ]
    return _spans([(run.start, run.end) for run in runs], kind), _spans([*sure, *parts], kind)


def _by_encoder(
    text: str, start: int, end: int, encoded: Encoded, inside: list[Span], threshold: float
) -> tuple[list[Span], list[Span]]:
    """The value reader knows only English. Without it a value's bounds are a guess, so its passage goes whole."""
    kind = max(CLASSES, key=encoded.kinds.__getitem__)
    sensitive = sum(encoded.kinds[name] for name in CLASSES) >= _bar(kind, text[start:end], threshold)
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
    return _spans([(start, end)], kind), values


def _overlaps(start: int, end: int, spans: list[Span]) -> bool:
    return any(span.start < end and start < span.end for span in spans)


def _bar(kind: SensitiveClass, passage: str, threshold: float) -> float:
    """The models lean toward calling any instruction dangerous."""
    vague = kind == "hazard" and passage.isascii() and not _DANGER.search(passage)
    return max(threshold, _SURE_TOKEN) if vague else threshold


def whole_keys(text: str, spans: list[Span]) -> list[Span]:
    """Each long key of which `spans` hold only a part. The model reads a passage at a time, and a key can be longer."""
    secrets = [span for span in spans if span.kind == "secret"]
    keys = [key.span() for key in _LONG_KEY.finditer(text)] if secrets else []
    held = bytearray(len(text))
    for span in secrets:
        held[span.start : span.end] = b"\1" * (span.end - span.start)
    exact = {span.end for span in secrets if span.by == "pattern"}
    return _spans([(start, end) for start, end in keys if 1 in held[start:end] and end not in exact], "secret")


def private_words(text: str, read: Iterable[tuple[str, Encoded]]) -> list[tuple[int, int]]:
    """What a record leaves out of a text that is no memory. `read` holds the parts of it that the encoder has read.

    Only the telling words go, so that an auditor can still see what was asked. That allows a lower bar than a note's.
    """
    found = [match.span() for match in _PHONE.finditer(text)]
    for part, encoded in read:
        surest = max((chance for _, _, chance in encoded.sensitive_tokens), default=0.0)
        if min(surest, max(encoded.kinds[name] for name in (*IDENTIFIERS, "health"))) >= _LIKELY:
            words = list(_marked_words(part, 0, len(part), encoded, _MAYBE))
            place = text.find(part)
            while words and place >= 0:
                found += [(place + start, place + end) for start, end in words]
                place = text.find(part, place + len(part))
    return found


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
