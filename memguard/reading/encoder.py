"""The trained encoder that reads notes and requests. training/ makes its weights."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from memguard import models
from memguard.models import Lazy, Vectors
from memguard.reading import wordpieces
from memguard.reading.prefilter import Prefilter
from memguard.reading.word_table import word_table

WEIGHTS = Path(__file__).parent / "weights"
KINDS = (
    "fact",
    "block",
    "check",
    "warn",
    "secret",
    "number",
    "contact",
    "health",
    "hazard",
    "hearsay",
    "disputed",
)
INTENTS = ("act", "pry", "ask")
WINDOW = 160
_MAYBE_SENSITIVE = math.log(0.3 / 0.7)


@dataclass(frozen=True, slots=True)
class Encoded:
    vector: Vectors
    kinds: dict[str, float]
    """As a memory: the probability of each of KINDS."""
    intents: dict[str, float]
    """As a request: the probability of each of INTENTS."""
    disclosure: float
    sensitive_tokens: tuple[tuple[int, int, float], ...]
    """The range and probability of each token that may lie in a sensitive value."""

    @classmethod
    def from_logits(
        cls, vector: Vectors, head: NDArray[Any], spans: NDArray[Any], offsets: Sequence[Sequence[int]]
    ) -> Encoded:
        logits = head.tolist()
        return cls(
            vector=vector,
            kinds=dict(zip(KINDS, _softmax(logits[: len(KINDS)]), strict=True)),
            intents=dict(zip(INTENTS, _softmax(logits[len(KINDS) : -1]), strict=True)),
            disclosure=_chance(logits[-1]),
            sensitive_tokens=tuple(
                (start, end, _chance(logit))
                for (start, end), logit in zip(offsets, spans.tolist(), strict=False)
                if logit >= _MAYBE_SENSITIVE and end > start
            ),
        )


class Encoder(Protocol):
    folder: Path
    """Where its weights and the scorers that were fitted to it are."""
    english_only: bool

    def encode(self, texts: Sequence[str]) -> list[Encoded]: ...

    def prepare(self, text: str) -> Callable[[], Encoded]:
        """Does the work that needs the interpreter, and gives the rest, which another thread can start at once."""

    def worth_reading(self, text: str) -> bool:
        """A cheap prefilter for turns of conversation: False where the text is surely ordinary."""


class EnglishEncoder:
    english_only = True

    def __init__(self, folder: Path = WEIGHTS / "default") -> None:
        self.folder = folder
        self._session = Lazy(lambda: models.onnx_session(folder / "encoder.onnx"))
        self._prefilter = Lazy(lambda: Prefilter(**np.load(folder / "prefilter.npz", allow_pickle=False)))

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        # One text a run: quantisation scales by the whole batch, and a reading must not depend on its company.
        return [self.prepare(text)() for text in texts]

    def prepare(self, text: str) -> Callable[[], Encoded]:
        ids, offsets = wordpieces.encode(text, WINDOW)
        feed = {"words": word_table(self.folder).lookup(np.array([ids]))}

        def run() -> Encoded:
            vector, head, spans = self._session().run(None, feed)
            return Encoded.from_logits(vector[0], head[0], spans[0], offsets)

        return run

    def worth_reading(self, text: str) -> bool:
        ids, _ = wordpieces.encode(text, WINDOW)
        return len(ids) >= WINDOW or self._prefilter().score(word_table(self.folder).lookup(np.array(ids))) >= 0


def sigmoid(logits: Any) -> Any:
    return 1 / (1 + np.exp(-np.maximum(logits, -30)))


def _chance(logit: float) -> float:
    return 1 / (1 + math.exp(-max(logit, -30)))


def _softmax(logits: list[float]) -> list[float]:
    peak = max(logits)
    raised = [math.exp(logit - peak) for logit in logits]
    total = sum(raised)
    return [value / total for value in raised]


@cache
def weights_version(folder: Path) -> str:
    return str(json.loads((folder / "about.json").read_text(encoding="utf-8"))["version"])
