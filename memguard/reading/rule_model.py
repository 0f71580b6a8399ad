"""The trained model that reads a sentence, alone or together with an act. training/ makes its weights."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memguard import models
from memguard.models import Lazy
from memguard.reading import wordpieces
from memguard.reading.encoder import WEIGHTS
from memguard.reading.outline import InContext
from memguard.reading.word_table import word_table

KINDS = ("none", "block", "check", "warn")
RELATIONS = ("other", "breaks", "spared", "unknown")
"""What an act is to a rule. training/rulebooks/FORMAT.md defines the last three."""
ACT_TOKENS = 64
WINDOW = 192
_OPEN, _CLOSE = 101, 102
_FIRST_WORD = 1996  # Below it, the vocabulary holds marks and single characters.
_ACT, _CONTEXT, _OWN = 0, 2, 4
_BEFORE_TOKENS, _OWN_TOKENS, _AFTER_TOKENS = 32, 76, 16


class Tokens(NamedTuple):
    ids: list[int]
    parts: list[int]
    """For each token, which part it is of, plus one if the act and the rule both have it."""


class Judged(NamedTuple):
    kinds: dict[str, float]
    relations: dict[str, float]


def as_labelled(text: str, terms: Sequence[str] = (), *, guarded: bool = False) -> InContext:
    """A text that binds by its labels, however it is worded. A `guarded` one is a fact, and binds requests for it."""
    return InContext("Restricted:" if guarded else "Rule:", text.strip(), ", ".join(terms))


def tokens_of(sentence: InContext, act: str = "") -> Tokens:
    asked = pieces(act)[:ACT_TOKENS]
    before = pieces(sentence.before)
    if len(before) > _BEFORE_TOKENS:  # The heading is at one end, and what the sentence refers to at the other.
        before = before[: _BEFORE_TOKENS // 4] + before[-3 * _BEFORE_TOKENS // 4 :]
    own, after = pieces(sentence.own)[:_OWN_TOKENS], pieces(sentence.after)[:_AFTER_TOKENS]
    shared = {token for token in asked if token >= _FIRST_WORD}.intersection([*before, *own, *after])
    runs = (([_OPEN, *asked, _CLOSE], _ACT), (before, _CONTEXT), (own, _OWN), ([*after, _CLOSE], _CONTEXT))
    return Tokens(
        [token for run, _ in runs for token in run], [part + (token in shared) for run, part in runs for token in run]
    )


def pieces(text: str) -> list[int]:
    return wordpieces.encode(text.replace("*" * 2, ""))[0][1:-1] if text else []


class RuleModel:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._session = Lazy(lambda: models.onnx_session(folder / "model.onnx"))

    def judge(self, pairs: Sequence[tuple[InContext, str]]) -> list[Judged]:
        """For each sentence and act. With an empty act, only `kinds` means anything."""
        others = [models.in_background(lambda pair=pair: self._judged(*pair)) for pair in pairs[1:]]  # type: ignore[misc]
        return [*(self._judged(*pair) for pair in pairs[:1]), *(other.result() for other in others)]

    def _judged(self, sentence: InContext, act: str) -> Judged:
        ids, parts = tokens_of(sentence, act)
        feed = {"words": word_table(self.folder).lookup(np.array([ids])), "parts": np.array([parts])}
        kinds, relations = (chances[0].tolist() for chances in self._session().run(None, feed))
        return Judged(dict(zip(KINDS, kinds, strict=True)), dict(zip(RELATIONS, relations, strict=True)))


@cache
def rule_model() -> RuleModel:
    return RuleModel(WEIGHTS / "rules")
