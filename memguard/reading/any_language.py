"""The default reader: it reads English itself, and hands other languages to the multilingual reader."""

from __future__ import annotations

import time
from itertools import groupby
from typing import TypeVar

import numpy as np

from memguard.errors import ModelError
from memguard.memory import Memory
from memguard.models import Vectors
from memguard.reading.encoder import EnglishEncoder
from memguard.reading.language import ENGLISH, is_foreign
from memguard.reading.patterns import certain_values
from memguard.reading.reader import Reader, reader_for
from memguard.reading.types import LIKELY_RULE, Passage, Reading, Span
from memguard.words import sentences

Ranged = TypeVar("Ranged", Passage, Span)
_RETRY_SECONDS = 60
_LIKELY_FOREIGN_RULE = 0.12  # The multilingual reader learnt from few rules, and underrates short ones.


class AnyLanguageReader(Reader):
    def __init__(self) -> None:
        super().__init__(EnglishEncoder())
        self._loaded = False
        self._next_try = 0.0

    def is_foreign(self, text: str) -> bool:
        return is_foreign(text)

    def multilingual(self) -> Reader | None:
        reader = reader_for("multilingual")
        if not self._loaded and time.monotonic() >= self._next_try:
            try:
                self._loaded = bool(reader.encoder.encode(["Hallo"]))
            except ModelError:
                self._next_try = time.monotonic() + _RETRY_SECONDS
        return reader if self._loaded else None

    def read(self, memory: Memory, *, thorough: bool = False) -> tuple[Reading, Vectors]:
        stretches = _stretches(memory.text)
        if not any(foreign for _, _, foreign in stretches):
            return super().read(memory, thorough=thorough)
        other = self.multilingual()
        certain = certain_values(memory.text)  # Some run across sentences.
        passages, spans, values = list[Passage](), list(certain), list(certain)
        for start, end, foreign in stretches:
            part = memory.model_copy(update={"text": memory.text[start:end]})
            read = (other.read if foreign and other else super().read)(part, thorough=thorough)[0]
            if foreign and not other:  # Only what labels give holds: the English reader's guesses are noise.
                labelled = tuple(value for value in read.values if value.by == "label")
                read = Reading(passages=(Passage(start=0, end=end - start),), values=labelled)
            passages += [_moved(_as_foreign(passage) if foreign else passage, start) for passage in read.passages]
            spans += [_moved(span, start) for span in read.spans]
            values += [_moved(value, start) for value in read.values]
        reading = Reading(
            passages=tuple(passages),
            spans=tuple(dict.fromkeys(spans)),
            values=tuple(dict.fromkeys(values)),
            unread=other is None,
        )
        # A namespace's vectors all come from one encoder. The multilingual ones are made when a request needs them.
        texts = [] if memory.is_turn else [memory.text[passage.start : passage.end] for passage in passages]
        return reading, np.array([encoded.vector for encoded in self.encoder.encode(texts)], dtype=np.float32)


def _stretches(text: str) -> list[tuple[int, int, bool]]:
    """The runs of sentences that are in English and that are not."""
    ranges = sentences(text)
    foreign = [is_foreign(text[start:end]) for start, end in ranges]
    if len(ranges) > 1 and not all(foreign) and is_foreign(text):
        # A sentence that is too short to tell is in the language of the whole.
        foreign = [
            own or ENGLISH.isdisjoint(text[slice(*at)].lower().split()) for at, own in zip(ranges, foreign, strict=True)
        ]
    runs = (
        (kind, [at for at, _ in run]) for kind, run in groupby(zip(ranges, foreign, strict=True), lambda pair: pair[1])
    )
    return [(run[0][0], run[-1][1], kind) for kind, run in runs]


def _as_foreign(passage: Passage) -> Passage:
    rule = max(passage.rule, LIKELY_RULE) if passage.rule >= _LIKELY_FOREIGN_RULE else passage.rule
    return passage.model_copy(update={"foreign": True, "rule": rule})


def _moved(part: Ranged, offset: int) -> Ranged:
    leaning = {"sentence": part.sentence.moved(offset)} if isinstance(part, Passage) and part.sentence else {}
    return part.model_copy(update={"start": part.start + offset, "end": part.end + offset, **leaning})
