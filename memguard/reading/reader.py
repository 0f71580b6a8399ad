"""Reads a memory once, when it is written."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from memguard.errors import InputError
from memguard.memory import RULE_TYPES, Action, Memory
from memguard.models import Vectors, unit
from memguard.owned_cache import OwnedCache
from memguard.reading.encoder import Encoded, Encoder, weights_version
from memguard.reading.passages import passages
from memguard.reading.patterns import certain_values
from memguard.reading.rule_model import rule_model
from memguard.reading.rule_sentences import PLAIN_PROHIBITION, PLAIN_RULE, with_rules
from memguard.reading.sensitive import CLASSES, private_words, read_sensitive, whole_keys
from memguard.reading.types import STRICTNESS, Passage, Reading, Span, declared_action, labelled_class
from memguard.reading.value_shapes import value_like_words

# Raise this when a change to the code, the prefilter or change/claims.py would read some text differently: stored
# readings are then redone.
LOGIC_VERSION = 5
Preset = Literal["default", "multilingual"]

_PLAIN_DEMAND = re.compile(
    r"(?<!n't )(?<!not )(?<!never )(?<!longer )\b(?:needs?|requires?) (?!no )(?:[\w'’-]{1,20} ){0,4}"
    r"(?:approval|sign-?off|authori[sz]ation)\b|\bmust be (?:approved|authori[sz]ed|signed off)\b",
    re.IGNORECASE,
)
# These words announce a secret or hearsay, whatever the prefilter thinks.
_TELLING = re.compile(
    r"\b(?:pass(?:word|phrase|code)|pin|code|log ?in|heard|apparently|rumou?r\w*|told me|supposedly|reckons)\b", re.I
)
_WELDED = re.compile(r"[A-Za-z]{3}[-_!@#$%&*]?\d|\d[-_!@#$%&*]?[A-Za-z]{3}")  # As in most passwords, and little else.
_DIGIT = re.compile(r"\d")
_PERMISSION = re.compile(r"\b(?:may|can)\b", re.IGNORECASE)
_CONDITION = re.compile(
    r"\b(?:no\w*|never|only|but|though|unless|if|when|once|after|before|first|until|with\w*|must|needs?)\b|n['’]t",
    re.IGNORECASE,
)
_SURE = 0.8
_ONE_THOUGHT = 320
_NOTE_THRESHOLD = 0.5
# Chat is full of aches, ages and hunches that nobody would call sensitive or hearsay.
_VALUE_IN_TURN = 0.55
_PERSONAL_IN_TURN = 0.75
_SURE_IN_TURN = 0.85
_SUSPECT = 0.2
_NO_VECTORS: Vectors = np.zeros((0, 0), dtype=np.float32)


@dataclass(frozen=True, slots=True)
class _Part:
    start: int
    end: int
    encoded: Encoded
    text: str

    @property
    def rule(self) -> float:
        chance = sum(self.encoded.kinds[name] for name in STRICTNESS)
        if chance < _SURE and _PERMISSION.search(self.text) and not _CONDITION.search(self.text):
            return min(chance, 0.1)  # Leave with no strings attached restricts nothing.
        return max(chance, PLAIN_RULE * (self.forbids or self.demands))

    @property
    def doubt(self) -> float:
        return self.encoded.kinds["hearsay"] + self.encoded.kinds["disputed"]

    @property
    def suspect(self) -> bool:
        """Whether it may be sensitive or doubtful."""
        marked = any(chance >= _SURE for _, _, chance in self.encoded.sensitive_tokens)
        sensitive = sum(self.encoded.kinds[name] for name in CLASSES) >= _SUSPECT
        return marked or sensitive or self.doubt >= _NOTE_THRESHOLD

    @property
    def forbids(self) -> bool:
        return bool(PLAIN_PROHIBITION.search(self.text))

    @property
    def demands(self) -> bool:
        return bool(_PLAIN_DEMAND.search(self.text))


class Reader:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        folders = [encoder.folder, *([rule_model().folder] if encoder.english_only else [])]
        self.version = f"{encoder.folder.name}-{'.'.join(map(weights_version, folders))}-{LOGIC_VERSION}"
        self.phrases = OwnedCache[Vectors](8_192)

    def phrase_vector(self, text: str, *namespaces: str) -> Vectors:
        """For rules and their examples. It is remembered until an erasure in their namespace, or in any."""
        if (vector := self.phrases.get(namespaces, text)) is None:
            self.phrases.put(namespaces, text, vector := self.encoder.encode([text])[0].vector)
        return vector

    def is_foreign(self, text: str) -> bool:  # noqa: ARG002
        """Whether the text is for `multilingual` to read."""
        return False

    def multilingual(self) -> Reader | None:
        """The reader of other languages, fetched on first need. None if it cannot be had."""
        return self

    def read(self, memory: Memory, *, thorough: bool = False) -> tuple[Reading, Vectors]:
        """The reading, and for a note one vector for each of its passages. `thorough` leaves out the prefilter."""
        text = memory.text
        certain = certain_values(text)
        spans, values = list(certain), [*certain, *_labelled_values(memory, certain)]
        if not memory.is_turn:
            parts, others = self._parts(text)
            bars = [*((part, _NOTE_THRESHOLD) for part in parts), *((part, 0.9) for part in others)]
            least_doubt = _NOTE_THRESHOLD
        else:
            parts, others = self._telling_parts(text, certain, thorough=thorough)
            bars = [(p, _bar_in_turn(p) if self.encoder.english_only else _SURE_IN_TURN) for p in (*parts, *others)]
            least_doubt = _NOTE_THRESHOLD if any(other.doubt >= 0.9 for other in others) else _SURE_IN_TURN
        for part, threshold in bars:
            more_spans, more_values = read_sensitive(
                text, part.start, part.end, part.encoded, certain, threshold, english=self.encoder.english_only
            )
            spans += [span for span in more_spans if not _covered(span, spans)]
            if memory.trust == "owner" or part.rule < 0.5:  # A stranger's rule gets no say over other memories.
                values += [span for span in more_values if not _covered(span, values, exactly=True)]
        keys = whole_keys(text, spans)
        spans, values = spans + keys, values + keys
        read = tuple(_passage(part, least_doubt) for part in parts)
        vectors = _NO_VECTORS if memory.is_turn else self._vectors(memory, parts)
        if self.encoder.english_only and memory.trust == "owner" and not memory.is_turn:
            read, vectors = with_rules(memory, read, vectors, self.encoder)
        return Reading(passages=read, spans=tuple(spans), values=tuple(values)), vectors

    def private_words(self, text: str) -> list[tuple[int, int]]:
        """The ranges that a record leaves out of a reply or a reason."""
        parts = self._encoded(text, [part for part in passages(text) if self.encoder.worth_reading(text[slice(*part)])])
        return private_words(text, ((part.text, part.encoded) for part in parts))

    def _telling_parts(self, text: str, certain: list[Span], *, thorough: bool) -> tuple[list[_Part], list[_Part]]:
        """`_parts`, for a turn. Chatter dilutes a secret, so each passage that the prefilter marks is read alone."""

        def telling(start: int, end: int) -> bool:
            plain = _TELLING.search(text, start, end) or any(s.start < end and start < s.end for s in certain)
            return bool(thorough or plain or _WELDED.search(text, start, end)) or prefilter(text[start:end])

        prefilter, brief = self.encoder.worth_reading, len(text) <= _ONE_THOUGHT
        if not telling(0, len(text)):
            return [], []
        ranges = passages(text)
        marked = [part for part in ranges if len(ranges) == 1 or telling(*part)]
        pieces = self._encoded(text, marked or ([(0, len(text))] if brief else ranges))
        suspect = bool(thorough or certain or _TELLING.search(text)) or any(piece.suspect for piece in pieces)
        if not brief or len(ranges) == 1 or not marked:
            return (pieces if suspect else []), []
        # One sentence may say what a number is, and another give it.
        if suspect or not self.encoder.english_only or any(_DIGIT.search(piece.text) for piece in pieces):
            [whole] = self._encoded(text, [(0, len(text))])
            if suspect or whole.suspect:
                return [whole], pieces
        return [], []

    def _parts(self, text: str) -> tuple[list[_Part], list[_Part]]:
        """The passages to keep, and another cut of the same text that may still show a sensitive value."""
        ranges = passages(text)
        pieces = self._encoded(text, ranges)
        if len(pieces) == 1 or len(text) > _ONE_THOUGHT:
            return pieces, []
        # A short note is usually one thought, which reads best whole, unless its sentences plainly differ.
        [whole] = self._encoded(text, [(0, len(text))])
        rules = [piece for piece in pieces if piece.rule >= 0.9]
        unrelated = len(rules) > 1 and min(float(r.encoded.vector @ rules[0].encoded.vector) for r in rules) < 0.3
        if unrelated or (rules and (whole.rule < 0.5 or len(pieces) > 2)):
            return pieces, []
        return [whole], pieces

    def _encoded(self, text: str, ranges: list[tuple[int, int]]) -> list[_Part]:
        encoded = self.encoder.encode([text[start:end] for start, end in ranges])
        return [_Part(start, end, one, text[start:end]) for (start, end), one in zip(ranges, encoded, strict=True)]

    def _vectors(self, memory: Memory, parts: list[_Part]) -> Vectors:
        vectors = np.stack([part.encoded.vector for part in parts])
        scope = (*memory.governs.any_terms, *memory.governs.all_terms) if memory.governs else ()
        if len(parts) == 1 and (terms := (*scope, *memory.retrieval_terms)):
            [scoped] = self.encoder.encode([f"{memory.text} ({', '.join(terms[:20])})"])
            return unit(vectors + scoped.vector)
        return vectors


def _bar_in_turn(part: _Part) -> float:
    kind = max(CLASSES, key=part.encoded.kinds.__getitem__)
    vague = kind == "health" or (kind == "contact" and not re.search(r"[\d@]", part.text))
    return _PERSONAL_IN_TURN if vague else _VALUE_IN_TURN


def _passage(part: _Part, threshold: float) -> Passage:
    kinds, plain = part.encoded.kinds, {"block": part.forbids, "check": part.demands}
    doubt: Literal["hearsay", "disputed"] | None = None
    if part.doubt >= threshold:
        doubt = "hearsay" if kinds["hearsay"] >= kinds["disputed"] else "disputed"
    return Passage(
        start=part.start,
        end=part.end,
        strictness=STRICTNESS[max(STRICTNESS, key=lambda name: kinds[name] + 0.1 * plain.get(name, False))],
        rule=round(part.rule, 3),
        disclosure=round(part.encoded.disclosure, 3),
        doubt=doubt,
    )


def _labelled_values(memory: Memory, certain: list[Span]) -> list[Span]:
    """Where labels alone withhold a text, its identifier-like words are kept out of other memories too."""
    kind = labelled_class(memory)
    guarded = kind in ("secret", "number", "contact") or declared_action(memory) is Action.BLOCK
    if certain or not guarded or memory.governs or memory.applies_when or memory.memory_type in RULE_TYPES:
        return []
    words = value_like_words(memory.text, 0, len(memory.text))
    return [Span(start=start, end=end, kind=kind or "secret", by="label") for start, end in words if end - start >= 6]


def _covered(span: Span, known: list[Span], *, exactly: bool = False) -> bool:
    if exactly:
        return any((other.start, other.end) == (span.start, span.end) for other in known[-50:])
    return any(o.start <= span.start and span.end <= o.end and o.kind == span.kind for o in known[-50:])


@cache
def reader_for(preset: str) -> Reader:
    if preset == "default":
        from memguard.reading.any_language import AnyLanguageReader

        return AnyLanguageReader()
    if preset == "multilingual":
        from memguard.reading.multilingual import MultilingualEncoder

        return Reader(MultilingualEncoder())
    raise InputError(f'`preset` is {preset!r}, but must be "default" or "multilingual".')
