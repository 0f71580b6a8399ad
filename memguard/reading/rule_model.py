"""The trained model that reads a sentence, alone or together with an act. training/ makes its weights."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from memguard import models
from memguard.models import Lazy
from memguard.reading.encoder import WEIGHTS
from memguard.reading.outline import InContext
from memguard.reading.word_table import word_table

KINDS = ("none", "block", "check", "warn")
RELATIONS = ("other", "breaks", "spared", "unknown")
"""What an act is to a rule. training/rulebooks/FORMAT.md defines the last three."""
ACT_TOKENS = 80
WINDOW = 216
PARTS = 6
_OPEN, _CLOSE = 1, 2
_MOSTLY_ENOUGH = 2_000  # Characters.
_ACT, _CONTEXT, _OWN = 0, 2, 4
_BEFORE_TOKENS, _OWN_TOKENS, _AFTER_TOKENS = 32, 76, 22
_FOLDER = WEIGHTS / "rules"
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")


class Piece(NamedTuple):
    id: int
    word: str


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
    asked, before = pieces(act)[:ACT_TOKENS], pieces(sentence.before)
    if len(before) > _BEFORE_TOKENS:  # The heading is at one end, and what the sentence refers to at the other.
        before = before[: _BEFORE_TOKENS // 4] + before[-3 * _BEFORE_TOKENS // 4 :]
    own, after = pieces(sentence.own)[:_OWN_TOKENS], pieces(sentence.after)[:_AFTER_TOKENS]
    shared = {word for _, word in asked if len(word) > 1}.intersection(word for _, word in (*before, *own, *after))
    opening, closing = Piece(_OPEN, ""), Piece(_CLOSE, "")
    runs = (([opening, *asked, closing], _ACT), (before, _CONTEXT), (own, _OWN), ([*after, closing], _CONTEXT))
    return Tokens(
        [number for run, _ in runs for number, _ in run],
        [part + (word in shared) for run, part in runs for _, word in run],
    )


@Lazy
def _tokenizer() -> Any:
    tokenizer = models.packed_tokenizer(_FOLDER / "tokenizer.json.gz", _MOSTLY_ENOUGH)
    tokenizer.model._resize_cache(0)  # noqa: SLF001  # it would keep the words of erased memories.
    return tokenizer


def pieces(text: str) -> list[Piece]:
    """The vocabulary has no capitals, so a name in camel case is cut into its words first."""
    if not text:
        return []
    tokens = _tokenizer().encode(_HUMP.sub(" ", text[:_MOSTLY_ENOUGH].replace("*" * 2, "")))
    return [Piece(number, word.lstrip("▁")) for number, word in zip(tokens.ids, tokens.tokens, strict=True)]


class RuleModel:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._session = Lazy(lambda: models.onnx_session(folder / "model.onnx"))

    def judge(self, pairs: Sequence[tuple[InContext, str]]) -> list[Judged]:
        """For each sentence and act. With an empty act, only `kinds` means anything."""
        others = [models.in_background(lambda pair=pair: self._judged(*pair)) for pair in pairs[1:]]  # type: ignore[misc]
        return [*(self._judged(*pair) for pair in pairs[:1]), *(other.result() for other in others)]

    def _judged(self, sentence: InContext, act: str) -> Judged:
        ids, parts = (np.array([row]) for row in tokens_of(sentence, act))
        feed = {"words": word_table(self.folder).lookup(ids), "parts": parts}
        kinds, relations = (chances[0].tolist() for chances in self._session().run(None, feed))
        return Judged(dict(zip(KINDS, kinds, strict=True)), dict(zip(RELATIONS, relations, strict=True)))


@cache
def rule_model() -> RuleModel:
    return RuleModel(_FOLDER)
